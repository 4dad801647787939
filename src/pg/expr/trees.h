/* Looking into expression trees, and rewriting them. In a tree, column i is attribute i + 1. */
#pragma once

#include "postgres.h"

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

Bitmapset *columns_in(Node *tree);
/* The parts that AND joins. */
List *conjuncts_of(Node *tree);
/* "<" for a < b, "= ANY" for a = ANY (b), and "" for any other kind of node. */
const char *operator_name(Node *node);
/* Side 0 or 1 of a node that has an operator's name. */
Node *operand(Node *node, int side);
/* Replaces now(), current_date and their kin by what they are at present. */
Node *freeze_clock(Node *tree);

/* Every constant in the tree as text, with arrays taken apart. */
List *constants_in(Node *tree);
/* The patterns of LIKE, SIMILAR TO and ~ in the tree, as regular expressions. */
List *regexes_in(Node *tree);

/* False if no value of its columns can make it raise an error, as in a comparison. */
bool may_raise(Node *tree);
