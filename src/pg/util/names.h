/* Names of relations, from users' text and into SQL. */
#pragma once

#include "postgres.h"

#include "nodes/primnodes.h"

/* Schema-qualified and quoted. */
char *relation_sql_name(Oid relation);

/* A name as SQL would spell it, with or without a schema. */
RangeVar *parse_relation_name(const char *name);
