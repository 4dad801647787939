/* A schema's tables, and the foreign keys between them. */
#pragma once

#include "pg/report/report.h"

void put_diagram(const Report *report);
