/* How many replicas a role's estimates use. Replicas follow from the model, so none is stored. */
#pragma once

#include "postgres.h"

/* Raises what set_replica_count would. */
void check_replica_count(Oid relation, int count);

/* For the current user, and for all the relations of the model. */
void set_replica_count(Oid relation, int count);

/* The current user's choice, or else that of the relation's owner, or else the default. */
int replica_count(Oid relation);
