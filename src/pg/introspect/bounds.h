/* What is known for free about one column's values: NULL or not, a range, or a list. */
#pragma once

#include "pg/introspect/builder.h"

void narrow_bounds(SchemaBuilder *builder);
