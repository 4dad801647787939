/* Lays out the report's sections. */
#pragma once

#include "pg/report/report.h"

void put_page(const Report *report);
