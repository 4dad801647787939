#include "pg/ledger/ledger.h"

#include <math.h>

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "pg/ledger/commit.h"
#include "pg/ledger/payers.h"
#include "pg/util/names.h"

static const char CHARGE_STATEMENT[] =
    "INSERT INTO dpsynth.ledger_store (budgets, unit_budgets, source, source_name, other_sources,"
    "    trained_on, model, method, epsilon, delta, mu, is_schema, unit, max_rows_per_unit,"
    "    unit_table, unit_table_name, trainer, charged_by) "
    "SELECT $3, $4, $1[1], $5[1], $5[2:], $6, $7, $8, dpsynth.as_written($9),"
    "    dpsynth.as_written($10), CASE WHEN $9 < 'Infinity' THEN dpsynth.gaussian_mu($9, $10) END,"
    "    $11, $12, CASE WHEN $12 IS NOT NULL THEN nullif($13, 0) END, $14, $15, $16, $17 "
    "FROM dpsynth.commit_links($1, $2) RETURNING id";

/* The payers' accounts together, with the source's first. */
typedef struct Payment {
    List *roots, *names;
    Argument links, budgets, unit_budgets;
} Payment;

static bool is_for_schema(const Charge *charge)
{
    return charge->owned_tables || charge->other_tables;
}

static List *find_payers(const Charge *charge)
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

    List *payers = add_payers(NIL, charge->source, charge->unit, true);
    ListCell *table;
    foreach(table, charge->owned_tables)
        payers = add_payers(payers, lfirst_oid(table), NULL, true);
    foreach(table, charge->other_tables)
        payers = add_payers(payers, lfirst_oid(table), NULL, false);
    refuse_policies_on_other_rows(payers);
    return payers;
}

/* Raises unless every payer allows the charge. Rights come first: they say whom to ask. */
static Account *judge(const Charge *charge, const List *payers, LedgerLock *lock)
{
    Account *accounts = palloc(list_length(payers) * sizeof(Account));
    ListCell *cell;
    foreach(cell, payers) {
        const Payer *payer = lfirst(cell);
        Account *account = &accounts[foreach_current_index(cell)];
        *account = open_account(payer->holder, payer->origin.views, lock);
        require_spender(payer, account);
    }
    foreach(cell, payers) {
        const Payer *payer = lfirst(cell);
        const Account *account = &accounts[foreach_current_index(cell)];
        require_declared_view(payer, account);
        if (isinf(charge->epsilon))
            continue;
        if (payer->has_the_unit && !is_for_schema(charge))
            require_same_unit(payer, account);
        require_room(payer, account, charge->epsilon, charge->delta);
    }
    return accounts;
}

void ledger_check(const Charge *charge)
{
    judge(charge, find_payers(charge), NULL);
}

static void append_array(Argument *array, Argument more)
{
    if (OidIsValid(array->type))
        array->value = DirectFunctionCall2(array_cat, array->value, more.value);
    else
        *array = more;
}

static Payment gather_payment(const List *payers, const Account *accounts)
{
    Payment payment = {0};
    ListCell *cell;
    foreach(cell, payers) {
        const Payer *payer = lfirst(cell);
        const Account *account = &accounts[foreach_current_index(cell)];
        append_array(&payment.links, account->links);
        append_array(&payment.budgets, account->homes);
        if (payer->has_the_unit)
            append_array(&payment.unit_budgets, account->homes);
        if (list_member_oid(payment.roots, payer->holder.root))
            continue;
        payment.roots = lappend_oid(payment.roots, payer->holder.root);
        payment.names = lappend(payment.names, (char *)payer->holder.name);
    }
    return payment;
}

/* The other table whose row is the unit, and its name. The worker may not be able to see it. */
static QueryResult find_unit_table(const Origin *origin, const Holder *holder)
{
    return read_latest(
        "SELECT found, full_name FROM nullif(dpsynth.unit_table($1, $2::name), $3) AS found "
        "LEFT JOIN dpsynth.locate(found) ON true",
        ARGUMENTS(oid_argument(origin->relation), text_argument(origin->unit),
                  oid_argument(holder->root)));
}

int64 ledger_charge(Charge *charge)
{
    List *payers = find_payers(charge);
    charge->paid_for = NIL;
    ListCell *cell;
    foreach(cell, payers)
        charge->paid_for = list_concat(
            charge->paid_for,
            find_all_inheritors(((const Payer *)lfirst(cell))->origin.relation, NoLock, NULL));
    const Payer *source = linitial(payers);
    QueryResult unit_table = find_unit_table(&source->origin, &source->holder);

    LedgerLock lock = lock_ledger();
    Payment payment = gather_payment(payers, judge(charge, payers, &lock));
    int64 id = commit_apart(
        CHARGE_STATEMENT,
        ARGUMENTS(oid_list_argument(payment.roots), payment.links, payment.budgets,
                  payment.unit_budgets, text_list_argument(payment.names),
                  text_argument(relation_sql_name(charge->source)),
                  text_argument(charge->model_name), text_argument(charge->method),
                  double_argument(charge->epsilon), double_argument(charge->delta),
                  bool_argument(is_for_schema(charge)), text_argument(source->origin.unit),
                  bigint_argument(charge->max_rows_per_unit), result_argument(&unit_table, 0),
                  result_argument(&unit_table, 1), oid_argument(GetUserId()),
                  text_argument(GetUserNameFromId(GetUserId(), false))),
        lock.give_up_at);
    unlock_ledger(&lock);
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
    List *tables = NIL;
    ListCell *table, *added;
    foreach(table, charge->paid_for)
        tables = list_concat(tables, find_inheritance_children(lfirst_oid(table), NoLock));
    foreach(added, list_difference_oid(tables, charge->paid_for))
        if (was_read(lfirst_oid(added)))
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("table \"%s\" joined the source after the privacy budget was charged",
                           get_rel_name(lfirst_oid(added))),
                    errhint("The charge stays in the ledger. Train again."));
}
