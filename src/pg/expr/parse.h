/* SQL text into an expression tree, without running code that a user wrote. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct Scope {
    /* The tree that a ColumnRef or ParamRef stands for; NULL if there is none. */
    Node *(*resolve)(const void *context, Node *reference);
    const void *context;
    const List *enum_renames; /* for literals */
} Scope;

/* The raw tree of the only thing that a statement selects; NULL if it does any more than that. */
Node *only_expression(Node *statement);

/* Takes apart the raw tree. Subqueries and aggregates are errors, as in a CHECK. */
Node *analyse_expression(Node *raw, Scope scope);

/* The same for text that must be one expression and nothing more. */
Node *parse_in_scope(const char *sql, Scope scope);

/* Casts as an assignment would. NULL if that cannot be done. */
Node *cast_expression(Node *tree, Oid type, int32 typmod);
