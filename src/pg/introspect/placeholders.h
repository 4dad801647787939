/* Finds a template whose texts the column's type and checks accept, by trying likely ones. */
#pragma once

#include "pg/introspect/builder.h"

/* Gives a column that needs one the best template that passes its own checks, if any does. */
void choose_placeholder(SchemaBuilder *builder, int column, bool must_be_unique);
/* Whether the column's made-up values pass its own checks, and differ where they must. */
bool fresh_values_fit(SchemaBuilder *builder, int column, bool must_be_unique);
