/* The `options` argument of training a schema, parsed. No name has been looked up yet. */
#pragma once

#include "options/options.h"

/* A foreign key that the catalog does not have. */
typedef struct StatedKey {
    TextList columns;
    char *parent;
    TextList parent_columns; /* empty for the parent's primary key */
} StatedKey;

typedef struct TableOptions {
    char *name;
    char *owner; /* a column or the name of the foreign key that leads to the person; or NULL */
    StatedKey *foreign_keys;
    int foreign_key_count;
    Options *options;
} TableOptions;

typedef struct SchemaOptions {
    char *unit; /* NULL if it is not given */
    TextList public_tables, skipped_tables;
    TableOptions *tables;
    int table_count;
    bool replace;
    PriorOption prior;
} SchemaOptions;

SchemaOptions *parse_schema_options(const char *json);
