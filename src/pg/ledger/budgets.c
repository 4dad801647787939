/* The SQL functions that set, share and show budgets. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "pg/ledger/account.h"
#include "pg/ledger/commit.h"
#include "pg/ledger/origin.h"
#include "pg/util/arguments.h"

static const char CAP_STATEMENT[] =
    "INSERT INTO dpsynth.cap_store (id, budget, epsilon, delta, overrides, is_for_view, set_by) "
    "SELECT (SELECT coalesce(max(id), 0) + 1 FROM dpsynth.cap_store), home,"
    "    dpsynth.as_written($5), coalesce(dpsynth.as_written($6), b.delta_cap), $3, $7, $8 "
    "FROM dpsynth.commit_links($1, $2), dpsynth.balance($3, $4) AS b, unnest($4) AS home "
    "RETURNING id";

/* The holder of the budget that the first argument draws on, which the user must own. */
static Holder find_own_holder(FunctionCallInfo fcinfo, bool *is_view)
{
    require_argument(fcinfo, 0, "source");
    require_writable_ledger("change a privacy budget");
    Oid source = PG_GETARG_OID(0);
    Origin origin = trace_origin(source, NULL);
    Holder holder = find_holder(origin.relation);
    if (!has_privs_of_role(GetUserId(), holder.owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of %s to change its privacy budget", holder.name),
                errhint("Ask role \"%s\".", GetUserNameFromId(holder.owner, false)));
    if (holder.root != source)
        ereport(NOTICE, errmsg("\"%s\" draws on the privacy budget of %s, so that one is changed",
                               get_rel_name(source), holder.name));
    if (is_view)
        *is_view = origin.obstacle != NULL;
    return holder;
}

static void commit_change(const Account *account, const char *sql, const Argument *arguments)
{
    if (ledger_is_uncommitted())
        catalog_query(sql, arguments);
    else
        commit_apart(sql, arguments, account->give_up_at);
}

PG_FUNCTION_INFO_V1(dpsynth_set_budget);
Datum dpsynth_set_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 1, "epsilon");
    double epsilon = PG_GETARG_FLOAT8(1);
    Argument delta = double_argument(PG_ARGISNULL(2) ? 0 : PG_GETARG_FLOAT8(2));
    delta.is_null = PG_ARGISNULL(2);
    if (!(epsilon >= 0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("epsilon must be zero or more, not %g", epsilon),
                errhint("The default cap is 10; a cap of 0 stops all private training."));
    if (!(DatumGetFloat8(delta.value) >= 0 && DatumGetFloat8(delta.value) <= 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("delta must be between 0 and 1, not %g", DatumGetFloat8(delta.value)),
                errhint("The default cap is 1e-4."));

    bool is_view;
    Account account = lock_account(find_own_holder(fcinfo, &is_view));
    commit_change(&account, CAP_STATEMENT,
                  ARGUMENTS(oid_argument(account.holder.root), account.links, account.linked,
                            account.homes, double_argument(epsilon), delta, bool_argument(is_view),
                            text_argument(GetUserNameFromId(GetUserId(), false))));
    unlock_account(&account);
    PG_RETURN_VOID();
}

/* Spenders come and go with the transaction, as with GRANT; only a new budget is committed apart.
 */
PG_FUNCTION_INFO_V1(dpsynth_grant_budget);
Datum dpsynth_grant_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 1, "spender");
    Oid spender = PG_GETARG_OID(1);
    (void)GetUserNameFromId(spender, false);

    Account account = lock_account(find_own_holder(fcinfo, NULL));
    commit_change(&account, "SELECT 0::bigint FROM dpsynth.commit_links($1, $2)",
                  ARGUMENTS(oid_argument(account.holder.root), account.links));
    unlock_account(&account);
    catalog_query("INSERT INTO dpsynth.spender_store "
                  "SELECT unnest($1), $2 "
                  "EXCEPT SELECT budget, spender::oid FROM dpsynth.spender_store",
                  ARGUMENTS(account.homes, oid_argument(spender)));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_revoke_budget);
Datum dpsynth_revoke_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 1, "spender");
    Account account = read_account(find_own_holder(fcinfo, NULL));
    QueryResult revoked =
        catalog_query("DELETE FROM dpsynth.spender_store WHERE budget = ANY ($1) AND spender = $2",
                      ARGUMENTS(account.homes, oid_argument(PG_GETARG_OID(1))));
    if (revoked.count == 0)
        ereport(WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED),
                errmsg("role \"%s\" was not named as a spender of %s",
                       GetUserNameFromId(PG_GETARG_OID(1), false), account.holder.name));
    PG_RETURN_VOID();
}

static Datum show_current_user(FunctionCallInfo fcinfo, const char *sql)
{
    InitMaterializedSRF(fcinfo, 0);
    QueryResult result = read_latest(sql, ARGUMENTS(oid_argument(GetUserId())));
    for (uint64 row = 0; row < result.count; row++)
        tuplestore_puttuple(((ReturnSetInfo *)fcinfo->resultinfo)->setResult, result.rows[row]);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_visible_budgets);
Datum dpsynth_visible_budgets(PG_FUNCTION_ARGS)
{
    return show_current_user(fcinfo, "SELECT * FROM dpsynth.budgets_for($1)");
}

PG_FUNCTION_INFO_V1(dpsynth_visible_ledger);
Datum dpsynth_visible_ledger(PG_FUNCTION_ARGS)
{
    return show_current_user(fcinfo, "SELECT * FROM dpsynth.ledger_for($1)");
}
