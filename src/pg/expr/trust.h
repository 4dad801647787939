/*
 * Which expressions may run, and as whom. A model's expressions are chosen by one role and run in
 * the sessions of others, so:
 *
 * - built-in functions must be free of side effects, and run as whoever samples;
 * - functions that users wrote run as the model's owner, stepped down to their own owner;
 * - an imported model may call none of the second kind.
 */
#pragma once

#include "pg/expr/row.h"

/* The role under which a raw tree may be analysed. */
Oid parsing_role(Row *row, Node *raw, const char *name);

/* Raises an error if the tree may not run at all. */
Sandbox sandbox_for(Row *row, Node *tree, const char *name);

/* Raises an error if training would let `author` call a function with rights that they lack. */
void check_author(Node *tree, Oid author, const char *name);
