/* Where the privacy budget went, how each column was treated, and the rules that were found. */
#pragma once

#include "pg/report/report.h"

void put_budget(const Report *report);
void put_treatments(const TableReport *table);
void put_rules(const Report *report);
