/* The relations that serve one model of a schema. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* The OIDs of all its model's relations, each after its parents. One table's model has just one. */
List *model_relations(Oid relation);

/* Whether the relation is a table of a schema's model. */
bool is_schema_relation(Oid relation);

/* A relation of the schema's model that a schema holds; InvalidOid if it holds none. */
Oid find_schema_relation(Oid namespace);
