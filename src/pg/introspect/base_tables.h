/* The tables whose rows a source shows, through any views, and where their columns end up. */
#pragma once

#include "pg/expr/row.h"

#include "utils/rel.h"

typedef struct BaseTable {
    Relation relation;
    int *columns; /* by attribute number: the source's column that copies it, or NONE */
    /* Each row of the source is another row of this table, whose constraints so hold for it. */
    bool is_sole;
} BaseTable;

/* BaseTables: the source, and all relations under it, except under a view that groups rows. */
List *open_base_tables(Relation source);
void close_base_tables(List *tables);

/* The lowest sole one: the table under a view of one table, or else the source itself. */
const BaseTable *sole_table(const List *tables);

/* A tree over the table's attributes as one over the row's columns; NULL if the row lacks one. */
Node *over_row(const BaseTable *table, const Row *row, Node *tree);
