/* How the columns go together: heat maps, and a projection of whole rows. */
#pragma once

#include "pg/report/report.h"

void put_heat_maps(const TableReport *table, const Comparison *comparison);
void put_projection(const TableReport *table, const Comparison *comparison);
void put_estimated_pairs(const TableReport *table);
