/* The parts of a day in the Gregorian calendar. Days count from 2000-01-01, as PostgreSQL's do. */
#pragma once

#include "model/schema.h"

#define MICROSECONDS_PER_DAY 86400e6
#define LAST_DAY_OF_MONTH 31

/* Stored: never renumber. */
typedef enum Cycle {
    CYCLE_MONTH,        /* 1 to 12 */
    CYCLE_DAY_OF_MONTH, /* 1 to 30, or LAST_DAY_OF_MONTH */
    CYCLE_WEEKDAY,      /* 1 for Monday to 7 */
    CYCLE_COUNT,
} Cycle;

/* The greatest place in the cycle. */
int cycle_length(Cycle cycle);
int place_in_cycle(Cycle cycle, int64_t day);

/*
 * The nearest days, at or before the day and after it, that have this place in the cycle. A change
 * of month keeps the day of the month, as far as it can.
 */
void days_around(Cycle cycle, int64_t day, int place, int64_t *before, int64_t *after);
