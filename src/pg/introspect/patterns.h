/* Recognising the common shapes of checks. */
#pragma once

#include "pg/expr/row.h"

/* X, if the tree says "X or one of X's columns is NULL". Otherwise the tree. */
Node *without_null_guards(Node *tree);
/* The column that the tree is, under any casts that keep its order; or NONE. */
int column_under_casts(Node *tree);
/* -1 for < and <=, 1 for > and >=, otherwise 0. */
int comparison_sign(Node *tree);
