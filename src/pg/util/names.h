/* Names of relations, from users' text and into SQL. */
#pragma once

#include "postgres.h"

#include "nodes/primnodes.h"

/* Schema-qualified and quoted. */
char *relation_sql_name(Oid relation);
/* Of a list of OIDs, with commas between. */
char *relation_sql_names(const List *relations);

/* A name as SQL would spell it, with or without a schema. */
RangeVar *parse_relation_name(const char *name);

/* The same for a schema. */
char *parse_namespace_name(const char *name);

/*
 * Of two trainings under one new name, the second waits here, and is then refused before it pays.
 * `namespace` is InvalidOid for the name of a schema.
 */
void reserve_name(Oid namespace, const char *name);
/* InvalidOid if there is no such schema, and the current user could create it. */
Oid find_creation_namespace(const char *name);
