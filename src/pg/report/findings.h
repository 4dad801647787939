/* Risk and utility beside their baselines, and what could not be measured. */
#pragma once

#include "pg/report/report.h"

void put_risk(const Report *report);
void put_utility(const Report *report);
void put_omissions(const Report *report);
