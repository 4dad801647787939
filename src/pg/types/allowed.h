/*
 * The allow-list: what may run while rows are made. Code that a user wrote could read real rows, or
 * act with the rights of whoever samples, so none of it does. Allowed are the listed kinds of
 * nodes, and functions in C that depend on their arguments alone: only a superuser installs those.
 */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"

/* The first part of the tree that is not allowed, such as "function f(integer)"; or NULL. */
const char *forbidden_part(Node *tree);

/* The same for a tree that will be printed and parsed again, which reads each of its literals. */
const char *forbidden_part_as_sql(Node *tree);

/* The same for what an index calls to arrange keys of a type, by an operator class. */
const char *forbidden_in_index(Oid type, Oid method, Oid class);

bool function_is_allowed(Oid function);

/* The type's input function runs the checks of every domain inside it. */
bool input_is_allowed(Oid type);

/* Whether values can be compared, and built from their parts without those checks. */
bool values_are_allowed(Oid type);

/* Whether the type is a domain, or has one among its elements, fields or bounds. */
bool holds_domain(Oid type);
