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
    List *paid_for; /* set by ledger_charge: the table read, then its partitions and children */
} Charge;

/* Raises what ledger_charge would raise now, and charges nothing. */
void ledger_check(const Charge *charge);

/* Commits the charge for the current user, apart from their transaction. Returns its ledger id. */
int64 ledger_charge(Charge *charge);

/* After the scan: raises if it read a partition or child that was added after the charge. */
void ledger_confirm(const Charge *charge);
