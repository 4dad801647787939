/*
 * A first, cheap look at a table, for what decides its features: the rules that tie it to other
 * tables, where its time begins and ends, its rows without an owner, and the popularity of keys.
 */
#pragma once

#include "pg/train/cascade/tables.h"
#include "privacy/budget.h"

/* Changes the links of the table and of its parent. Spends a part of `table_cost`, and returns it.
 */
double survey_table(const Tables *tables, const SourceTable *table, Budget *budget,
                    double table_cost);
