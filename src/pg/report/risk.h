/* Risk and utility beside their baselines, and what could not be measured. */
#pragma once

#include "pg/report/report.h"

void put_risk(const TableReport *table);
void put_utility(const TableReport *table);
void put_omissions(const TableReport *table);
