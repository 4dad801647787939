/* Reading and changing the budgets of one table, one session at a time. */
#pragma once

#include "postgres.h"

#include "datatype/timestamp.h"

#include "pg/util/query.h"

/* Like catalog_read, but sees all that is committed by now, whatever the isolation level. */
QueryResult read_latest(const char *sql, const Argument *arguments);

/* A value of the first row, to pass on to another query. */
Argument result_argument(const QueryResult *result, int column);

/* One of the extension's private tables. */
Oid store_relation(const char *name);

/* True until the transaction that ran CREATE EXTENSION commits: no worker can see the stores. */
bool ledger_is_uncommitted(void);

/* Refuses on a standby and in a read-only transaction. */
void require_writable_ledger(const char *action);

/* The table that holds the budget of a table or partition: the top of its hierarchy. */
typedef struct Holder {
    Oid root;
    Oid owner;
    const char *name;
} Holder;

Holder find_holder(Oid table);

typedef struct Account {
    Holder holder;
    Argument links;  /* link_store[]: what the holder's family must be linked to */
    Argument linked; /* bigint[]: the budgets that count against its cap */
    Argument homes;  /* bigint[]: those of them that its owner controls */
    TimestampTz give_up_at;
    int settings_level;
} Account;

/* For looking only: another session may change the budgets at any time. */
Account read_account(Holder holder);

/*
 * Shuts every other session out of the ledger until unlock_account or an error. In between, run
 * no code of users and take no lock on their objects. The account always has a home budget.
 */
Account lock_account(Holder holder);
void unlock_account(const Account *account);
