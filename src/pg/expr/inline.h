/* Replacing calls of simple SQL functions by their bodies. */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"

/*
 * Inlines each call that is not allowed as it stands, if its function only selects an expression
 * that is. The planner inlines too, but also runs any function whose arguments are constant.
 */
Node *inline_functions(Node *tree);
