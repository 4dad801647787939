/* A source's schema while it is being worked out. describe.c runs the steps. */
#pragma once

#include "postgres.h"

#include "utils/rel.h"

#include "options/options.h"
#include "pg/expr/row.h"

/* What the steps know about a column, beyond what the model stores. */
typedef struct ColumnFacts {
    AttrNumber attribute;
    const ColumnOptions *options; /* never NULL */
    bool is_unit, is_generated, is_foreign_key, is_serial;
    Expression *computed;
    List *own_checks;  /* positions of the checks that are about this column alone */
    List *must_differ; /* Expressions of this column alone that a unique index holds */
    bool gap_is_plain; /* never negative, since a check compares the two columns directly */
    int one_hot_group; /* or NONE */
} ColumnFacts;

typedef struct SchemaBuilder {
    Relation relation;
    List *tables; /* BaseTables */
    const Options *options;
    Schema *schema;
    Row *row;
    ColumnFacts *columns;
    List *checks;  /* an Expression for each of the schema's checks */
    List *omitted; /* sentences about what was left out */
} SchemaBuilder;

/* SQL that means the same in any session, for a tree over the row's columns. */
char *row_sql(const SchemaBuilder *builder, Node *tree);

/* What a model would run for a tree from the catalog: functions inlined, and the clock stopped. */
Node *prepare_tree(Node *tree);
/* False if the prepared tree may not run. The user is then told so, with `owner` as its name. */
bool admit_tree(SchemaBuilder *builder, Node *tree, const char *owner);

/* The tree must be allowed. A check that real rows may break tells nothing about their range. */
void add_check(SchemaBuilder *builder, const char *name, Node *tree, bool real_rows_pass);
Expression *builder_check(const SchemaBuilder *builder, int position);
/* Puts the value into the row, and judges it by the column's own checks. */
bool passes_own_checks(SchemaBuilder *builder, int column, Datum value);
