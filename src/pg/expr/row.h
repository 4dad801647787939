/* One row of a model's columns, and the expressions that PostgreSQL evaluates on it. */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"
#include "pgtime.h"

#include "model/schema.h"
#include "pg/expr/parse.h"
#include "pg/expr/trees.h"
#include "pg/types/types.h"

typedef struct Row {
    const Schema *schema;
    ColumnType *types;
    Oid owner; /* names in stored SQL are looked up as this role, as those in a view were */
    Datum *values;
    bool *nulls;
    ExprContext *context;
    bool passes_errors_on; /* set by a caller that catches them for many rows at once */
    bool is_evaluating;    /* stays set after an error that was passed on */
} Row;

typedef struct Expression {
    Node *tree; /* with its constant parts worked out */
    Bitmapset *columns;
    ExprState *state;
    bool may_raise;
    bool needs_settings; /* it prints or parses values */
    pg_tz *zone;         /* set if only the time zone matters, which is cheaper to change */
} Expression;

/* All its values start as NULL. */
Row *row_open(const Schema *schema, ColumnType *types, Oid owner);

/* An error that suggests the nearest name if there is none. */
int find_column(const Schema *schema, const char *name);
Var *column_variable(const Row *row, int column);
/* The row's columns, by their names. */
Scope row_scope(const Row *row);

/* SQL that a model stores, with its simple SQL functions inlined. */
Node *parse_expression(const Row *row, const char *sql);

/* These three return NULL for an expression that is not allowed (see pg/types/allowed.h). */
Expression *compile_expression(const Row *row, Node *tree);
/* `name` is for errors. */
Expression *compile_condition(const Row *row, const char *sql, const char *name);
/* Cast to the column's type. */
Expression *compile_computed(const Row *row, int column, const char *sql);

/* False if the row's values made it raise an error, as a division by zero does. */
bool evaluate(Row *row, const Expression *expression, Datum *value, bool *is_null);
/* As a CHECK constraint is judged: NULL passes. */
bool check_holds(Row *row, const Expression *check);
