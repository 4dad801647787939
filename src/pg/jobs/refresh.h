/*
 * Giving materialized tables new rows. TRUNCATE would block readers, and show older snapshots an
 * empty table, so the old rows are deleted.
 */
#pragma once

#include "postgres.h"

#include "pg/util/query.h"

/* Refreshes the table's whole set. Unless `retrain_epsilon` is NULL, it first retrains the model.
 */
void refresh_tables(Oid target, Argument retrain_epsilon);
