#include "pg/ledger/payers.h"

#include "catalog/pg_inherits.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

void refuse_policies_on_other_rows(const List *payers)
{
    List *roots = NIL;
    const ListCell *cell;
    foreach(cell, payers)
        roots = lappend_oid(roots, ((const Payer *)lfirst(cell))->holder.root);
    foreach(cell, payers) {
        const Origin *origin = &((const Payer *)lfirst(cell))->origin;
        /* The tables under a view that has its own budget are not read as units. */
        if (!OidIsValid(origin->checked_as) ||
            check_enable_rls(origin->relation, origin->checked_as, true) != RLS_ENABLED)
            continue;
        QueryResult found =
            read_latest("SELECT policy, relname FROM dpsynth.policies_reading($1, $2, $3)"
                        " JOIN pg_class ON oid = root ORDER BY 1, 2",
                        ARGUMENTS(oid_argument(origin->relation), oid_argument(origin->checked_as),
                                  oid_list_argument(roots)));
        if (found.count > 0)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("row security policy \"%s\" reads other rows of \"%s\"",
                           result_text(&found, 0, 0), result_text(&found, 0, 1)),
                    errdetail("One row could decide whether many others are trained on."),
                    errhint("Train as a role that the policy does not apply to."));
    }
}

/* Such rows repeat real ones many times over, and the catalog knows only one step of a secret. */
static void refuse_non_private_rows(Oid relation)
{
    QueryResult found = read_latest(
        "SELECT model::regclass FROM dpsynth.model_store WHERE model = ANY ($1) AND NOT private "
        "UNION ALL SELECT target::regclass FROM dpsynth.materialization_store "
        "WHERE target = ANY ($1) AND NOT private",
        ARGUMENTS(oid_list_argument(find_all_inheritors(relation, NoLock, NULL))));
    if (found.count > 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot train on %s, whose rows come from a non-private model",
                       result_text(&found, 0, 0)),
                errdetail("One real person can stand behind any number of its rows."),
                errhint("Train on that model's source."));
}

static List *append_payer(List *payers, Payer payer)
{
    refuse_non_private_rows(payer.origin.relation);
    Payer *copy = palloc(sizeof payer);
    *copy = payer;
    return lappend(payers, copy);
}

List *add_payers(List *payers, Oid source, const char *unit, bool has_the_unit)
{
    Origin origin = trace_origin(source, unit);
    List *under = origin.obstacle ? holders_under(origin.relation) : NIL;
    payers = append_payer(
        payers, (Payer){find_holder(origin.relation), source, origin, under, has_the_unit});
    ListCell *cell;
    foreach(cell, under) {
        const Holder *table = lfirst(cell);
        payers = append_payer(payers, (Payer){*table, table->root, {table->root}});
    }
    return payers;
}

static bool is_true(const QueryResult *result, int column)
{
    return DatumGetBool(result_value(result, 0, column, NULL));
}

void require_spender(const Payer *payer, const Account *account)
{
    QueryResult allowed = read_latest(
        "SELECT dpsynth.may_spend($1, $2, $3)",
        ARGUMENTS(account->homes, oid_argument(payer->holder.owner), oid_argument(GetUserId())));
    if (is_true(&allowed, 0))
        return;
    const char *user = quote_identifier(GetUserNameFromId(GetUserId(), false));
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to spend the privacy budget of %s", payer->holder.name),
            errhint("Its owner can allow it: SELECT dpsynth_grant_budget(%s, %s);",
                    quote_literal_cstr(payer->holder.name), quote_literal_cstr(user)));
}

/* The view may have been redefined since it got its budget, to read other owners' tables. */
static bool speaks_for_tables_under(const Payer *view, const char *declared_by)
{
    Oid declarer = get_role_oid(declared_by, true);
    ListCell *cell;
    foreach(cell, view->under) {
        Oid owner = ((const Holder *)lfirst(cell))->owner;
        if (!has_privs_of_role(view->holder.owner, owner) && !has_privs_of_role(declarer, owner))
            return false;
    }
    return true;
}

void require_declared_view(const Payer *payer, const Account *account)
{
    if (!payer->origin.obstacle)
        return;
    QueryResult cap = read_latest("SELECT is_for_view, set_by FROM dpsynth.cap($1, $2)",
                                  ARGUMENTS(account->linked, account->homes));
    if (is_true(&cap, 0) && speaks_for_tables_under(payer, result_text(&cap, 0, 1)))
        return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("view %s needs a privacy budget of its own", payer->holder.name),
            errdetail("It %s, so one row of a table may affect many of its rows.",
                      payer->origin.obstacle),
            errhint("The owner of the view and of the tables that it reads can declare its rows "
                    "the unit of privacy: SELECT dpsynth_set_budget(%s, 10, 1e-4);",
                    quote_literal_cstr(payer->holder.name)));
}

void require_same_unit(const Payer *payer, const Account *account)
{
    const char *unit = payer->origin.unit;
    QueryResult earlier = read_latest("SELECT dpsynth.conflicting_unit($1, $2::name)",
                                      ARGUMENTS(account->linked, text_argument(unit)));
    const char *other = result_text(&earlier, 0, 0);
    if (other)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the privacy budget of %s was spent protecting unit \"%s\", not %s",
                       payer->holder.name, other,
                       unit ? psprintf("unit \"%s\"", unit) : "single rows"),
                errdetail("That unit would lose the guarantee that it has had so far."),
                errhint("Train with the same \"unit\" option as before."));
}

static const char *amount(const QueryResult *result, int column)
{
    return double_to_shortest_decimal(DatumGetFloat8(result_value(result, 0, column, NULL)));
}

void require_room(const Payer *payer, const Account *account, double epsilon, double delta)
{
    QueryResult shortfall = read_latest(
        "SELECT dpsynth.epsilon_left($1, $2, $4), dpsynth.remainder(cap.delta, spent.delta),"
        "    cap.epsilon::float8, cap.delta::float8 "
        "FROM dpsynth.cap($1, $2) AS cap, dpsynth.total(dpsynth.charges_on($1)) AS spent "
        "WHERE dpsynth.fits($1, $2, $3, $4, 1) IS NOT TRUE",
        ARGUMENTS(account->linked, account->homes, double_argument(epsilon),
                  double_argument(delta)));
    if (shortfall.count == 0)
        return;
    ereport(
        ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("training would exceed the privacy budget of %s: epsilon %s and delta %s "
               "are left",
               payer->holder.name, amount(&shortfall, 0), amount(&shortfall, 1)),
        errdetail("It asks for epsilon %s and delta %s. The cap is epsilon %s and delta %s.%s",
                  double_to_shortest_decimal(epsilon), double_to_shortest_decimal(delta),
                  amount(&shortfall, 2), amount(&shortfall, 3),
                  payer->origin.views
                      ? " A view also keeps the spend and the cap of tables that it read before."
                      : ""),
        errhint("Ask for less, or have the owner raise the cap of \"%s\" with "
                "dpsynth_set_budget.",
                get_rel_name(payer->source)));
}
