/* A schema while it is being worked out, and the steps that do so, in their order. */
#pragma once

#include "postgres.h"

#include "utils/rel.h"

#include "options/options.h"
#include "pg/expr/row.h"

typedef struct DraftColumn {
    AttrNumber attribute;
    const ColumnOptions *options; /* never NULL */
    bool is_unit, is_generated, is_foreign_key;
    Expression *computed;
    List *own_checks;  /* positions of the checks that are about this column alone */
    List *must_differ; /* Expressions of this column alone that a unique index holds */
    bool gap_is_plain; /* never negative, since a check compares the two columns directly */
    int one_hot_group; /* or NONE */
} DraftColumn;

typedef struct Draft {
    Relation relation;
    const Options *options;
    Schema *schema;
    Row *row;
    DraftColumn *columns;
    int *column_of_attribute; /* by attribute number */
    List *checks;             /* an Expression for each of the schema's checks */
} Draft;

void read_constraints(Draft *draft);
void narrow_bounds(Draft *draft);
void treat_foreign_keys(Draft *draft);
void treat_unique_keys(Draft *draft);
void treat_self_references(Draft *draft);
void treat_equations(Draft *draft);
void treat_ordered_pairs(Draft *draft);

/* Gives a column that needs one the best template that passes its own checks, if any does. */
void choose_placeholder(Draft *draft, int column, bool must_be_unique);
/* Whether the column's made-up values pass its own checks, and differ where they must. */
bool fresh_values_fit(Draft *draft, int column, bool must_be_unique);

/* A foreign key to a public parent is learnt as categories, if the parent proves to be small. */
bool may_learn_parent_keys(const Schema *schema, int column);

static inline void treat(Column *column, Treatment treatment, const char *reason)
{
    column->treatment = treatment;
    column->reason = pstrdup(reason);
}

/* SQL that means the same in any session, for a tree over the source's attributes. */
char *source_sql(const Draft *draft, Node *tree);
/* The same for a tree over the row's columns. */
char *row_sql(const Draft *draft, Node *tree);
void add_check(Draft *draft, const char *name, char *sql);

Expression *draft_check(const Draft *draft, int position);
/* Puts the value into the row, and judges it by the column's own checks. */
bool passes_own_checks(Draft *draft, int column, Datum value);

/* X, if the tree says "X or one of X's columns is NULL". Otherwise the tree. */
Node *without_null_guards(Node *tree);
/* The column that the tree is, under any casts that keep its order; or NONE. */
int column_under_casts(Node *tree);
/* -1 for < and <=, 1 for > and >=, otherwise 0. */
int comparison_sign(Node *tree);
