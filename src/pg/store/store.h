/* Models in the catalog, each with the relation that serves it. */
#pragma once

#include "postgres.h"

#include "model/model.h"
#include "pg/store/cache.h"

/* Raises what store_model would raise about the name, the user's rights or a change of columns. */
void check_model_name(const char *name, const Schema *schema, bool replace);

/*
 * Stores the model and creates its relation, or swaps the model under an existing relation.
 * An imported model has InvalidOid as its source and 0 as its ledger id.
 */
Oid store_model(const char *name, Model *model, Oid source, int64 ledger_id, bool replace);

/* Raises what store_schema_model would. The tables need only their names and schemas. */
void check_schema_model_name(const char *target, const Model *model, bool replace);

/*
 * The same as store_model, for all the tables of a schema at once. It creates the schema `target`
 * if need be, and returns the first relation. `sources` has one for each table, or is NULL.
 */
Oid store_schema_model(const char *target, Model *model, const Oid *sources, int64 ledger_id,
                       bool replace);

/* The relation of the model with this name, which resolves as a table's does. */
Oid find_model(const char *name);

/* Stores a change to a one-table model that no training made, and that needs no other column. */
void rewrite_model(Oid relation, const Model *model);

/* Drops all the relations of its model, and a schema that was made for them and is now empty. */
void drop_model(Oid relation);
