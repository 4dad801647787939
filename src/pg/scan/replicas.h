/* Making every scan of a model serve one of its replicas, for the length of a call. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

#include "model/model.h"

/* The number that stands for the models themselves. */
#define NO_REPLICA 0

/* What a scan of the relation is to read. A replica lies in the current memory context. */
const Model *model_to_serve(Oid relation, const Model *model);

/*
 * Calls `body` read-only, in a subtransaction that is then rolled back, so that no cursor or
 * setting of it remains. Returns the relations of the models that it scanned.
 */
List *run_on_replica(int number, void (*body)(void *), void *argument);
