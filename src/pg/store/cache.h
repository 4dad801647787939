/* Reading models from the catalog, through a cache of parsed ones. */
#pragma once

#include "postgres.h"

#include "model/model.h"
#include "pg/util/query.h"

/* The latest. Checks no privilege. It stays valid until the current memory context is reset. */
const Model *load_model(Oid relation);

/* As the running query's snapshot sees it, so that the query and its workers read one model. */
const Model *load_model_for_query(Oid relation);

/* The same, unless this transaction has replaced it since, as a function's own argument may. */
const Model *load_model_for_call(Oid relation);

/* A copy of the stored bytes, as load_model would find them. Checks no privilege. */
bytea *load_weights(Oid relation);

/* Without the cache. Its texts are in the database's encoding. */
Model *parse_model(const bytea *weights);

/*
 * The source (0 if gone) and column names of this very model, never those of one that it replaced
 * or that has replaced it. No row if it can no longer be seen.
 */
QueryResult find_model_origin(Oid relation, const Model *model);
