/* One row of a model's columns, and the expressions that PostgreSQL evaluates on it. */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "model/schema.h"
#include "pg/types/types.h"

typedef struct Row {
    const Schema *schema;
    ColumnType *types;
    Oid owner;        /* functions that users wrote run with no more than this role's rights */
    bool is_imported; /* if so, they do not run at all */
    Datum *values;
    bool *nulls;
    ExprContext *context;
} Row;

/* In its tree, column i is attribute i + 1. */
typedef struct Expression {
    Node *tree; /* with its constant parts worked out */
    Bitmapset *columns;
    ExprState *state;
    Sandbox sandbox;
} Expression;

/* All its values start as NULL. */
Row *row_open(const Schema *schema, ColumnType *types, Oid owner);

/* An error that suggests the nearest name if there is none. */
int find_column(const Schema *schema, const char *name);

/* The raw tree of SQL that must be one expression and nothing more. */
Node *parse_raw_expression(const char *sql);

/* SQL over the row's columns, as it is. `name` is for errors. */
Node *parse_expression(Row *row, const char *sql, const char *name);
/* Casts as an assignment would. NULL if that cannot be done. */
Node *cast_expression(Node *tree, Oid type, int32 typmod);
/* Refuses any expression that might have side effects. */
Expression *compile_expression(Row *row, Node *tree, const char *name);
Expression *compile_condition(Row *row, const char *sql, const char *name);
/* What the column's `expression` computes, as the column's type. */
Expression *compile_computed(Row *row, int column);

/* False if the row's values made it raise an error, as a division by zero does. */
bool evaluate(Row *row, const Expression *expression, Datum *value, bool *is_null);
/* As a CHECK constraint is judged: NULL passes. */
bool check_holds(Row *row, const Expression *check);

Bitmapset *columns_in(Node *tree);
/* The parts that AND joins. */
List *conjuncts_of(Node *tree);
/* "<" for a < b, "= ANY" for a = ANY (b), and "" for any other kind of node. */
const char *operator_name(Node *node);
/* Side 0 or 1 of a node that has an operator's name. */
Node *operand(Node *node, int side);
/* Replaces now(), current_date and their kin by what they are at present. */
Node *freeze_clock(Node *tree);

typedef struct DomainCheck {
    char *name;
    Node *tree; /* about `value` */
    Oid author;
} DomainCheck;

/* The constraints of a type's domains as they are now, NOT NULL included: DomainChecks. */
List *domain_checks(Oid type, Var *value);

/* Every constant in the tree as text, with arrays taken apart. */
List *constants_in(Node *tree);
/* The patterns of LIKE, SIMILAR TO and ~ in the tree, as regular expressions. */
List *regexes_in(Node *tree);
