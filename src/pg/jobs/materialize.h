/* Making plain tables of synthetic rows, with the keys, checks and indexes of their sources. */
#pragma once

#include "postgres.h"

#include "pg/jobs/schedule.h"

/* `row_count` may be NULL. Returns the table. */
Oid materialize_model(Oid model, const char *target, Argument row_count, Schedule schedule);

/* For the model whose relations are in the schema `source`. Returns the schema of the tables. */
Oid materialize_schema(Oid source, const char *target, double scale, Schedule schedule);
