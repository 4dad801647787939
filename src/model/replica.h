/*
 * A replica differs from its model about as much as the source may. It follows from the model's
 * weights and the noise of its measurements, so it costs no privacy. See
 * docs/internals/replicas.md.
 */
#pragma once

#include "model/model.h"

/* False if the model holds no noisy measurements that tell its error. */
bool has_replicas(const Model *model);

/*
 * The same table of a replica of the whole model. It depends on the model and the number only, and
 * shares memory with the model.
 */
Model *make_replica(const Model *model, int number);
