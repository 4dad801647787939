/* The rules that training found, and those that the real rows obey. */
#pragma once

#include "pg/report/report.h"

void put_rules(const Report *report);
