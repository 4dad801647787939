/* The record of privacy spend, which no rollback refunds. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct Charge {
    Oid source;
    const char *model_name;
    const char *method;
    double epsilon; /* infinite for a non-private method: logged, but not counted */
    double delta;
    const char *unit; /* a column of the source; NULL when the row is the unit */
    int max_rows_per_unit;

    /* For a schema, the unit is a row of `source`. Each of these tables pays the whole charge. */
    List *owned_tables; /* those whose rows belong to units */
    List *other_tables; /* those whose own rows are the units */

    List *paid_for; /* set by ledger_charge: the tables read, their partitions and children */
} Charge;

/* Raises what ledger_charge would raise now, and charges nothing. */
void ledger_check(const Charge *charge);

/*
 * Commits the charge for the current user, apart from their transaction, to all of its tables or
 * to none. Returns its ledger id.
 */
int64 ledger_charge(Charge *charge);

/* After the scan: raises if it read a partition or child that was added after the charge. */
void ledger_confirm(const Charge *charge);
