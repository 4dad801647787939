/*
 * Training gives every person about the same weight, but a query counts rows. So the shares that a
 * trained table makes are compared with noisy ones in which heavy persons count for more, and its
 * model is moved towards those.
 */
#pragma once

#include "pg/train/cascade/tables.h"
#include "privacy/budget.h"

/* Reads the table once more, and spends this share of what the budget has left. */
void calibrate_table(const Tables *tables, const SourceTable *table, Budget *budget, double share);
