/* The plain-language summary. */
#pragma once

#include "pg/report/report.h"

void put_summary(const Report *report);
