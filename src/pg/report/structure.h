/* How the columns go together: heat maps, and a projection of whole rows. */
#pragma once

#include "pg/report/report.h"

void put_heat_maps(const Report *report);
void put_projection(const Report *report);
