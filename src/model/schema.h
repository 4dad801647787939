/* How a source's columns map to features and back. All of it is public. */
#pragma once

#include "base/bytes.h"
#include "domain/feature.h"

typedef struct Column {
    char *name;
    char *type_name; /* schema-qualified, with its modifier */
    char *collation; /* schema-qualified; NULL for the type's default */
} Column;

typedef struct Schema {
    Column *columns;
    int column_count;
    Feature *features;
    int feature_count;  /* may be 0 */
    int target_feature; /* or -1 */
} Schema;

void schema_write(Writer *writer, const Schema *schema);
Schema schema_read(Reader *reader);
