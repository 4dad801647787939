#include "pg/ledger/ledger.h"

#include <math.h>

#include "catalog/pg_inherits.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "pg/ledger/account.h"
#include "pg/ledger/commit.h"
#include "pg/ledger/origin.h"

static const char VERDICT_QUERY[] =
    "SELECT dpsynth.may_spend($2, $3, $4), b.is_for_view,"
    "       EXISTS (SELECT FROM unnest(b.units) AS u WHERE u IS DISTINCT FROM $5::name),"
    "       (SELECT u FROM unnest(b.units) AS u WHERE u IS DISTINCT FROM $5::name LIMIT 1),"
    "       b.epsilon_spent + dpsynth.as_written($6) <= b.epsilon_cap AND"
    "       b.delta_spent + dpsynth.as_written($7) <= b.delta_cap,"
    "       dpsynth.remainder(b.epsilon_cap, b.epsilon_spent),"
    "       dpsynth.remainder(b.delta_cap, b.delta_spent),"
    "       b.epsilon_cap::float8, b.delta_cap::float8 "
    "FROM dpsynth.balance($1, $2) AS b";

enum {
    MAY_SPEND,
    IS_SET_FOR_VIEW,
    MIXES_UNITS,
    OTHER_UNIT,
    FITS,
    EPSILON_LEFT,
    DELTA_LEFT,
    EPSILON_CAP,
    DELTA_CAP
};

static const char CHARGE_STATEMENT[] =
    "INSERT INTO dpsynth.ledger_store (budgets, source, source_name, trained_on, model, method,"
    "    epsilon, delta, unit, max_rows_per_unit, trainer, charged_by) "
    "SELECT $3, $1, $4, $5, $6, $7, dpsynth.as_written($8), dpsynth.as_written($9), $10,"
    "    CASE WHEN $10 IS NOT NULL THEN $11 END, $12, $13 "
    "FROM dpsynth.commit_links($1, $2) RETURNING id";

static bool holds(const QueryResult *verdict, int column)
{
    return DatumGetBool(result_value(verdict, 0, column, NULL));
}

static const char *amount(const QueryResult *verdict, int column)
{
    return double_to_shortest_decimal(DatumGetFloat8(result_value(verdict, 0, column, NULL)));
}

static const char *describe_unit(const char *unit)
{
    return unit ? psprintf("unit \"%s\"", unit) : "single rows";
}

static void judge(const Charge *charge, const Origin *origin, const Account *account)
{
    const char *name = account->holder.name;
    QueryResult verdict =
        read_latest(VERDICT_QUERY,
                    ARGUMENTS(account->linked, account->homes, oid_argument(account->holder.owner),
                              oid_argument(GetUserId()), text_argument(origin->unit),
                              double_argument(charge->epsilon), double_argument(charge->delta)));

    if (!holds(&verdict, MAY_SPEND)) {
        const char *user = quote_identifier(GetUserNameFromId(GetUserId(), false));
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to spend the privacy budget of %s", name),
                errhint("Its owner can allow it: SELECT dpsynth_grant_budget(%s, %s);",
                        quote_literal_cstr(name), quote_literal_cstr(user)));
    }
    if (origin->obstacle && !holds(&verdict, IS_SET_FOR_VIEW))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("view %s needs a privacy budget of its own", name),
                errdetail("It %s, so it cannot draw on the budget of a table.", origin->obstacle),
                errhint("Its owner can declare its rows the unit of privacy: "
                        "SELECT dpsynth_set_budget(%s, 10, 1e-4);",
                        quote_literal_cstr(name)));
    if (isinf(charge->epsilon))
        return;
    if (holds(&verdict, MIXES_UNITS))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the privacy budget of %s was spent protecting %s, not %s", name,
                       describe_unit(result_text(&verdict, 0, OTHER_UNIT)),
                       describe_unit(origin->unit)),
                errdetail("Epsilons for different units cannot be added."),
                errhint("Train with the same \"unit\" option as before."));
    if (!holds(&verdict, FITS))
        ereport(
            ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("training would exceed the privacy budget of %s: epsilon %s and delta %s "
                   "are left",
                   name, amount(&verdict, EPSILON_LEFT), amount(&verdict, DELTA_LEFT)),
            errdetail("It asks for epsilon %s and delta %s. The cap is epsilon %s and delta %s.",
                      double_to_shortest_decimal(charge->epsilon),
                      double_to_shortest_decimal(charge->delta), amount(&verdict, EPSILON_CAP),
                      amount(&verdict, DELTA_CAP)),
            errhint("Ask for less, or have the owner raise the cap with dpsynth_set_budget."));
}

/* Under such a policy one row could show or hide any number of others. */
static void refuse_self_reading_policy(const Origin *origin)
{
    if (check_enable_rls(origin->relation, origin->checked_as, true) != RLS_ENABLED)
        return;
    QueryResult policies =
        read_latest("SELECT dpsynth.self_reading_policies($1, $2)",
                    ARGUMENTS(oid_argument(origin->relation), oid_argument(origin->checked_as)));
    if (policies.count > 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("row security policy \"%s\" reads other rows of \"%s\"",
                       result_text(&policies, 0, 0), get_rel_name(origin->relation)),
                errdetail("One row could decide whether many others are trained on."),
                errhint("Train as a role that the policy does not apply to."));
}

static Origin prepare(const Charge *charge)
{
    /* A negative charge would be a refund. */
    if (!(charge->epsilon > 0 && charge->delta >= 0 && charge->delta <= 1))
        elog(ERROR, "cannot charge epsilon %g and delta %g", charge->epsilon, charge->delta);
    require_writable_ledger("train a model");
    if (ledger_is_uncommitted())
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("cannot train a model in the transaction that created extension "
                       "\"dpsynth\""),
                errdetail("A rollback would erase the charge together with the ledger."),
                errhint("Commit CREATE EXTENSION first."));
    Origin origin = trace_origin(charge->source, charge->unit);
    refuse_self_reading_policy(&origin);
    return origin;
}

void ledger_check(const Charge *charge)
{
    Origin origin = prepare(charge);
    Account account = read_account(find_holder(origin.relation));
    judge(charge, &origin, &account);
}

int64 ledger_charge(Charge *charge)
{
    Origin origin = prepare(charge);
    charge->paid_for = find_all_inheritors(origin.relation, NoLock, NULL);
    const char *trained_on =
        quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(charge->source)),
                                   get_rel_name(charge->source));

    Account account = lock_account(find_holder(origin.relation));
    judge(charge, &origin, &account);
    int64 id = commit_apart(
        CHARGE_STATEMENT,
        ARGUMENTS(oid_argument(account.holder.root), account.links, account.homes,
                  text_argument(account.holder.name), text_argument(trained_on),
                  text_argument(charge->model_name), text_argument(charge->method),
                  double_argument(charge->epsilon), double_argument(charge->delta),
                  text_argument(origin.unit), bigint_argument(charge->max_rows_per_unit),
                  oid_argument(GetUserId()), text_argument(GetUserNameFromId(GetUserId(), false))),
        account.give_up_at);
    unlock_account(&account);
    return id;
}

/* A scan keeps its lock on all that it read. */
static bool was_read(Oid table)
{
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
    LockAcquireResult result = LockAcquire(&tag, AccessShareLock, false, true);
    if (result != LOCKACQUIRE_NOT_AVAIL)
        LockRelease(&tag, AccessShareLock, false);
    return result == LOCKACQUIRE_ALREADY_HELD || result == LOCKACQUIRE_ALREADY_CLEAR;
}

/* Locking ATTACH PARTITION out instead would stall the table's other users behind the training. */
void ledger_confirm(const Charge *charge)
{
    List *tables = find_all_inheritors(linitial_oid(charge->paid_for), NoLock, NULL);
    ListCell *added;
    foreach(added, list_difference_oid(tables, charge->paid_for))
        if (was_read(lfirst_oid(added)))
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("table \"%s\" joined the source after the privacy budget was charged",
                           get_rel_name(lfirst_oid(added))),
                    errhint("The charge stays in the ledger. Train again."));
}
