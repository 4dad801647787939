/* Refreshing materialized tables through pg_cron. */
#pragma once

#include "postgres.h"

#include "pg/jobs/table_set.h"

typedef struct Schedule {
    Argument times;           /* text, as pg_cron takes it; NULL for no schedule */
    Argument retrain_epsilon; /* may be NULL */
} Schedule;

/* Takes the place of any schedule that the set had, and returns whether it had one. */
bool set_schedule(const TableSet *set, Schedule schedule);

/* What pg_cron's job does. `token` is the uuid in its command. */
void refresh_on_schedule(Datum token);
