/* Unique indexes and exclusion constraints: chooses the columns that will differ in every row. */
#pragma once

#include "pg/introspect/builder.h"

void treat_unique_keys(SchemaBuilder *builder);

/* Whether a unique index keeps any two rows of the table from sharing these attributes. */
bool is_unique_over(Relation table, const AttrNumber *attributes, int count);
