/* Reading models from the catalog, through a cache of parsed ones. load_model is in store.h. */
#pragma once

#include "postgres.h"

#include "model/model.h"

/*
 * The model as the running query's snapshot sees it, so that a whole query, with its parallel
 * workers, reads one model. Otherwise like load_model.
 */
const Model *load_model_for_query(Oid relation);

/* A copy of the stored bytes, on the same snapshot. Checks no privilege. */
bytea *load_weights(Oid relation);
