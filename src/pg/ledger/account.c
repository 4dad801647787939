#include "pg/ledger/account.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/ledger/publication.h"
#include "pg/util/version.h"

#define SLOT_WAIT_MILLISECONDS 3000

static const char *const WORKER_STORES[] = {"link_store", "cap_store", "ledger_store"};

QueryResult read_latest(const char *sql, const Argument *arguments)
{
    /* The planner's guesses for recursive queries are high enough to start the compiler. */
    int level = NewGUCNestLevel();
    pin_setting("jit", "off");
    CommandCounterIncrement();
    PushActiveSnapshot(GetLatestSnapshot());
    QueryResult result = catalog_read(sql, arguments);
    PopActiveSnapshot();
    AtEOXact_GUC(false, level);
    return result;
}

Oid store_relation(const char *name)
{
    return get_relname_relid(name, get_namespace_oid("dpsynth", false));
}

bool ledger_is_uncommitted(void)
{
    Relation ledger = table_open(store_relation("ledger_store"), AccessShareLock);
    bool is_new = ledger->rd_createSubid != InvalidSubTransactionId;
    table_close(ledger, AccessShareLock);
    return is_new;
}

void require_writable_ledger(const char *action)
{
    PreventCommandIfParallelMode(action);
    if (RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
                errmsg("cannot %s on a standby", action),
                errhint("Run it on the primary; its models and ledger are replicated."));
    if (XactReadOnly)
        ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
                errmsg("cannot %s in a read-only transaction", action),
                errhint("Start the transaction with BEGIN READ WRITE."));
    require_updated_catalog();
    require_unpublished_catalog();
}

static Holder holder_in_row(const QueryResult *found, uint64 row)
{
    return (Holder){DatumGetObjectId(result_value(found, row, 0, NULL)),
                    DatumGetObjectId(result_value(found, row, 1, NULL)),
                    result_text(found, row, 2)};
}

Holder find_holder(Oid table)
{
    QueryResult found = read_latest("SELECT root, r.owner, r.full_name "
                                    "FROM dpsynth.root_of($1) AS root, dpsynth.locate(root) AS r",
                                    ARGUMENTS(oid_argument(table)));
    if (found.count == 0)
        elog(ERROR, "relation %u has no root", table);
    return holder_in_row(&found, 0);
}

List *holders_under(Oid view)
{
    QueryResult found = read_latest("SELECT DISTINCT root, r.owner, r.full_name "
                                    "FROM dpsynth.tables_under($1) AS t,"
                                    "    dpsynth.root_of(t) AS root, dpsynth.locate(root) AS r "
                                    "ORDER BY r.full_name",
                                    ARGUMENTS(oid_argument(view)));
    Holder *holders = palloc(found.count * sizeof(Holder));
    List *list = NIL;
    for (uint64 row = 0; row < found.count; row++) {
        holders[row] = holder_in_row(&found, row);
        list = lappend(list, &holders[row]);
    }
    return list;
}

Argument result_argument(const QueryResult *result, int column)
{
    Argument argument = {TupleDescAttr(result->description, column)->atttypid};
    argument.value = result_value(result, 0, column, &argument.is_null);
    return argument;
}

Account open_account(Holder holder, const List *views, LedgerLock *lock)
{
    Argument new_budget = {INT8OID, Int64GetDatum(lock ? lock->spare_budget++ : 0), !lock};
    QueryResult found =
        read_latest("SELECT * FROM dpsynth.open_account($1, $2, $3)",
                    ARGUMENTS(oid_argument(holder.root), oid_list_argument(views), new_budget));
    return (Account){holder, result_argument(&found, 0), result_argument(&found, 1),
                     result_argument(&found, 2)};
}

/* Takes the worker's locks for it, so that any wait for them is the caller's own. */
static void lock_store(const char *name)
{
    Relation store = table_open(store_relation(name), RowExclusiveLock);
    /* The worker would write to the file that this transaction is about to replace. */
    if (CheckRelationLockedByMe(store, ShareLock, true) && !ledger_is_uncommitted())
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("cannot write the privacy ledger while this transaction has dpsynth.%s "
                       "locked",
                       name),
                errhint("Commit the transaction that locked or altered it, and try again."));
    table_close(store, NoLock);
}

LedgerLock lock_ledger(void)
{
    /* Counted from now, so that queued sessions do not wait for a slot one after another. */
    TimestampTz give_up_at =
        TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SLOT_WAIT_MILLISECONDS);
    for (size_t i = 0; i < lengthof(WORKER_STORES); i++)
        lock_store(WORKER_STORES[i]);

    /* A client that stopped reading debug messages would otherwise stall with the lock held. */
    int settings_level = NewGUCNestLevel();
    pin_setting("client_min_messages", "error");
    /* Unlike an advisory lock, no SQL command can take this one. */
    LockDatabaseObject(RelationRelationId, store_relation("ledger_store"), 0, ExclusiveLock);

    QueryResult spare =
        read_latest("SELECT coalesce(max(budget), 0) + 1 FROM dpsynth.link_store", NULL);
    return (LedgerLock){DatumGetInt64(result_value(&spare, 0, 0, NULL)), give_up_at,
                        settings_level};
}

void unlock_ledger(const LedgerLock *lock)
{
    UnlockDatabaseObject(RelationRelationId, store_relation("ledger_store"), 0, ExclusiveLock);
    AtEOXact_GUC(false, lock->settings_level);
    for (size_t i = 0; i < lengthof(WORKER_STORES); i++)
        UnlockRelationOid(store_relation(WORKER_STORES[i]), RowExclusiveLock);
}
