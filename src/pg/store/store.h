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
Oid store_model(const char *name, const Model *model, Oid source, int64 ledger_id, bool replace);

/* The relation of the model with this name, which resolves as a table's does. */
Oid find_model(const char *name);

void drop_model(Oid relation);
