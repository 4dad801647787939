/* The check before acting for a relation's owner. */
#pragma once

#include "postgres.h"

#include "storage/lockdefs.h"

/* Locks a relation whose owner's rights the current user has, and returns that owner. */
Oid lock_own_relation(Oid relation, LOCKMODE mode);
