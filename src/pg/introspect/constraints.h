/* Gathers the table's checks, its domains', the user's, and the generated columns, as SQL. */
#pragma once

#include "pg/introspect/builder.h"

void read_constraints(SchemaBuilder *builder);

/* Whether a model can see to it that values meet all the checks of the domain. */
bool domain_is_enforced(Oid type);
