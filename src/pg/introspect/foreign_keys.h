/* Foreign keys: where their values come from. Real keys are used only if the user asks. */
#pragma once

#include "pg/introspect/builder.h"

/* Raises an error if a key shows that a person may have several rows, and no option settles it. */
void require_unit(const SchemaBuilder *builder);

void treat_foreign_keys(SchemaBuilder *builder);
/* After the unique keys. */
void treat_self_references(SchemaBuilder *builder);

/* A foreign key to a public parent is learnt as categories, if the parent proves to be small. */
bool may_learn_parent_keys(const Schema *schema, int column);
