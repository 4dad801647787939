/* Where the privacy budget went, and how each column was treated. */
#pragma once

#include "pg/report/report.h"

void put_budget(const Report *report);
void put_treatments(const TableReport *table);
