/* A card for each column, with its distribution and its cumulative curve. */
#pragma once

#include "pg/report/report.h"

void put_distributions(const TableReport *table, const Comparison *comparison);
