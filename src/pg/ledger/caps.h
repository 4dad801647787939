/* What the owner of a source decides: its cap, and who may spend it. */
#pragma once

#include "postgres.h"

#include "pg/util/query.h"

/* Commits apart from the current transaction. A NULL `delta` stays as it is. */
void set_cap(Oid source, double epsilon, Argument delta);

/* Spenders come and go with the transaction, as with GRANT. */
void grant_spending(Oid source, Oid spender);
void revoke_spending(Oid source, Oid spender);
