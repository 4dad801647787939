/* Reading and changing the budgets of one table, one session at a time. */
#pragma once

#include "postgres.h"

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "pg/util/query.h"

/* Like catalog_read, but sees all that is committed by now, whatever the isolation level. */
QueryResult read_latest(const char *sql, const Argument *arguments);

/* A value of the first row, to pass on to another query. */
Argument result_argument(const QueryResult *result, int column);

/* One of the extension's private tables. */
Oid store_relation(const char *name);

/* True until the transaction that ran CREATE EXTENSION commits: no worker can see the stores. */
bool ledger_is_uncommitted(void);

/* Refuses on a standby, in a read-only transaction, and on a catalog that is old or published. */
void require_writable_ledger(const char *action);

/* The table that holds the budget of a table or partition: the top of its hierarchy. */
typedef struct Holder {
    Oid root;
    Oid owner;
    const char *name;
} Holder;

Holder find_holder(Oid table);

/* The holders of the tables that a view or materialized view reads, as a List of Holder. */
List *holders_under(Oid view);

typedef struct Account {
    Holder holder;
    Argument links;  /* link_store[]: what the holder's family and the views must be linked to */
    Argument linked; /* bigint[]: the budgets that count against its cap */
    Argument homes;  /* bigint[]: those of them that its owner controls */
} Account;

typedef struct LedgerLock {
    int64 spare_budget;
    TimestampTz give_up_at; /* on a worker slot */
    int settings_level;
} LedgerLock;

/*
 * Shuts every other session out of the ledger until unlock_ledger or an error. In between, run
 * no code of users and take no lock on their objects.
 */
LedgerLock lock_ledger(void);
void unlock_ledger(const LedgerLock *lock);

/*
 * The account of a holder that is read through `views`. Under a lock it always has a home budget.
 * Without one (NULL) it is for looking only: another session may change it at any time.
 */
Account open_account(Holder holder, const List *views, LedgerLock *lock);
