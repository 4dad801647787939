/* One table of a source schema, as the catalog and the options describe it. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

#include "model/links.h"
#include "options/schema_options.h"
#include "pg/types/types.h"

/* Unlike random(), nothing in SQL can seed it. */
#define SECRET_LOT_SQL "pg_catalog.gen_random_uuid()"

typedef enum TableRole {
    ROLE_UNOWNED, /* private, and each row is a unit of its own */
    ROLE_UNIT,
    ROLE_OWNED,
    ROLE_PUBLIC,
} TableRole;

typedef struct SourceColumn {
    char *name;
    AttrNumber attribute;
    ColumnType type;
    bool is_nullable, is_generated;
    bool is_excluded; /* an exclusion constraint reads it */
} SourceColumn;

typedef struct SourceTable SourceTable;

typedef struct SourceKey {
    char *name;
    SourceTable *parent;
    int width;
    int *columns, *parent_columns;
    Oid *operators; /* parent = child; InvalidOid for PostgreSQL's own = */
} SourceKey;

struct SourceTable {
    Oid relation;
    char *name;
    char *rows_sql;              /* what to put after FROM */
    bool is_hidden;              /* the distinct values of another table's unit column */
    const TableOptions *options; /* never NULL */
    SourceColumn *columns;
    int column_count;
    List *unique_keys;    /* LinkedKeys, the primary key first */
    bool has_primary_key; /* over all the rows that are read */

    /* Set by the graph. */
    TableRole role;
    int position;
    List *foreign_keys; /* to tables of the graph, in the order of `links` */
    Links *links;
};

/* Locks it. `options` may be NULL. */
SourceTable *source_table_open(Oid relation, const TableOptions *options);

/* SQL for its rows, without those of tables that inherit from it if `is_only`. */
char *select_rows(const SourceTable *table, bool is_only);

/* Leaves its SQL with one row, at random, of those that share the values that a key refers to. */
void keep_one_parent(const SourceKey *key);

/* An error that suggests the nearest name if there is none. */
int source_column(const SourceTable *table, const char *name);
SourceTable *find_source_table(List *tables, const char *name);

/* Those of the catalog that lead to one of `tables`, and those of the options. */
List *read_foreign_keys(SourceTable *table, List *tables);

bool foreign_key_is_nullable(const SourceTable *table, const SourceKey *key);
