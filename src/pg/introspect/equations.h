/* Checks that tie columns together, and that redrawing would seldom meet or would distort. */
#pragma once

#include "pg/introspect/builder.h"

void treat_equations(SchemaBuilder *builder);
void treat_ordered_pairs(SchemaBuilder *builder);
