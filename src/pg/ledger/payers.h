/* Which budgets pay a charge, and whether each of them allows it. */
#pragma once

#include "postgres.h"

#include "pg/ledger/account.h"
#include "pg/ledger/origin.h"

typedef struct Payer {
    Holder holder;
    Oid source;        /* what the user named, or a table under that */
    Origin origin;     /* of `source` */
    List *under;       /* the holders under a view that has a budget of its own */
    bool has_the_unit; /* false if its rows are protected only singly, or through a view */
} Payer;

/* Appends the payers for reading a source: its own first, then those of the tables under it. */
List *add_payers(List *payers, Oid source, const char *unit, bool has_the_unit);

/* Raises if row security lets one row of these tables show or hide any number of others. */
void refuse_policies_on_other_rows(const List *payers);

/* Each raises unless the current user may make the charge. */
void require_spender(const Payer *payer, const Account *account);
void require_declared_view(const Payer *payer, const Account *account);
void require_same_unit(const Payer *payer, const Account *account);
void require_room(const Payer *payer, const Account *account, double epsilon, double delta);
