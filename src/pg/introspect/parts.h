/* Columns that are learnt through parts of other types: formatted text, documents and sets. */
#pragma once

#include "pg/introspect/builder.h"

bool can_have_format(const ColumnType *type);

/* Gives such columns their transforms, as their options say. */
void treat_contents(SchemaBuilder *builder);

static inline bool has_parts(const Column *column)
{
    return column->transform == TRANSFORM_FORMATTED || column->transform == TRANSFORM_DOCUMENT ||
           column->transform == TRANSFORM_SET;
}

/* Adds their parts and features. It moves the schema's columns. */
void add_parts(SchemaBuilder *builder, int column);
