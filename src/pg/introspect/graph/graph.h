/* Who owns which rows: a schema's tables, and the foreign keys that lead from each to the person.
 */
#pragma once

#include "pg/introspect/graph/source_table.h"

#define MAX_SCHEMA_TABLES 100

typedef struct Graph {
    /* Public ones first. Each comes after those that it refers to, except where a cycle is cut. */
    SourceTable **tables;
    int count;
    SourceTable *unit;
} Graph;

/* From the catalog and the options. It locks the tables, and reads no row. */
Graph *schema_graph(Oid namespace, const SchemaOptions *options);

/* One table with a unit column, as the child of a hidden table of its units. */
Graph *unit_column_graph(Oid relation, Options *options);

/* SQL for the rows of that hidden table. */
char *select_units(const char *rows_sql, const char *unit);

/* The foreign key that leads towards the person, or NULL. */
const SourceKey *owner_key(const SourceTable *table);
