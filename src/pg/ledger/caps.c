#include "pg/ledger/caps.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/ledger/account.h"
#include "pg/ledger/commit.h"
#include "pg/ledger/origin.h"

static const char CAP_STATEMENT[] =
    "INSERT INTO dpsynth.cap_store (id, budget, epsilon, delta, overrides, is_for_view, set_by) "
    "SELECT (SELECT coalesce(max(id), 0) + 1 FROM dpsynth.cap_store), home,"
    "    dpsynth.as_written($5), coalesce(dpsynth.as_written($6), cap.delta), $3, $7, $8 "
    "FROM dpsynth.commit_links(ARRAY[$1], $2), dpsynth.cap($3, $4) AS cap, unnest($4) AS home "
    "RETURNING id";

static void require_owner(const Holder *holder)
{
    if (!has_privs_of_role(GetUserId(), holder->owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of %s to change its privacy budget", holder->name),
                errhint("Ask role \"%s\".", GetUserNameFromId(holder->owner, false)));
}

/* The holder of the budget that a source draws on, which the user must own. */
static Holder find_own_holder(Oid source, Origin *origin)
{
    require_writable_ledger("change a privacy budget");
    *origin = trace_origin(source, NULL);
    Holder holder = find_holder(origin->relation);
    require_owner(&holder);
    if (holder.root != source)
        ereport(NOTICE, errmsg("\"%s\" draws on the privacy budget of %s, so that one is changed",
                               get_rel_name(source), holder.name));
    return holder;
}

/* A view's budget says how much of a person one of its rows is, which only their owner can say. */
static void require_owner_of_tables_under(const Holder *view)
{
    ListCell *cell;
    foreach(cell, holders_under(view->root)) {
        const Holder *table = lfirst(cell);
        if (!has_privs_of_role(GetUserId(), table->owner))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("must be owner of %s to give view %s a privacy budget", table->name,
                           view->name),
                    errhint("Ask a role that owns the view and every table that it reads, or a "
                            "superuser."));
    }
}

static void commit_change(const LedgerLock *lock, const char *sql, const Argument *arguments)
{
    if (ledger_is_uncommitted())
        catalog_query(sql, arguments);
    else
        commit_apart(sql, arguments, lock->give_up_at);
}

void set_cap(Oid source, double epsilon, Argument delta)
{
    Origin origin;
    Holder holder = find_own_holder(source, &origin);
    if (origin.obstacle)
        require_owner_of_tables_under(&holder);

    LedgerLock lock = lock_ledger();
    Account account = open_account(holder, origin.views, &lock);
    commit_change(&lock, CAP_STATEMENT,
                  ARGUMENTS(oid_argument(holder.root), account.links, account.linked, account.homes,
                            double_argument(epsilon), delta, bool_argument(origin.obstacle != NULL),
                            text_argument(GetUserNameFromId(GetUserId(), false))));
    unlock_ledger(&lock);
}

void grant_spending(Oid source, Oid spender)
{
    (void)GetUserNameFromId(spender, false);
    Origin origin;
    Holder holder = find_own_holder(source, &origin);

    /* The budget may be new, and its number must be taken even if the caller rolls back. */
    LedgerLock lock = lock_ledger();
    Account account = open_account(holder, NIL, &lock);
    commit_change(&lock, "SELECT 0::bigint FROM dpsynth.commit_links(ARRAY[$1], $2)",
                  ARGUMENTS(oid_argument(holder.root), account.links));
    unlock_ledger(&lock);
    catalog_query("INSERT INTO dpsynth.spender_store "
                  "SELECT unnest($1), $2 "
                  "EXCEPT SELECT budget, spender::oid FROM dpsynth.spender_store",
                  ARGUMENTS(account.homes, oid_argument(spender)));
}

void revoke_spending(Oid source, Oid spender)
{
    Origin origin;
    Account account = open_account(find_own_holder(source, &origin), NIL, NULL);
    QueryResult revoked =
        catalog_query("DELETE FROM dpsynth.spender_store WHERE budget = ANY ($1) AND spender = $2",
                      ARGUMENTS(account.homes, oid_argument(spender)));
    if (revoked.count == 0)
        ereport(WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED),
                errmsg("role \"%s\" was not named as a spender of %s",
                       GetUserNameFromId(spender, false), account.holder.name));
}
