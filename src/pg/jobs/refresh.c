#include "pg/jobs/refresh.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "pg/jobs/table_set.h"
#include "pg/train/retrain.h"
#include "pg/util/names.h"
#include "pg/util/ownership.h"

static void drop_lapsed_rules(const TableSet *set, const char *kind)
{
    ListCell *target, *model;
    forboth(target, set->targets, model, set->models) {
        Argument table = oid_argument(lfirst_oid(target));
        QueryResult taken = catalog_query(
            "SELECT rules FROM dpsynth.materialization_store WHERE target = $1", ARGUMENTS(table));
        QueryResult left =
            run_query("SELECT dpsynth.drop_lapsed_rules($1, $2, $3, $4, $5)",
                      ARGUMENTS(table, oid_argument(lfirst_oid(model)),
                                definition_argument(lfirst_oid(model)), text_argument(kind),
                                {JSONBOID, result_value(&taken, 0, 0, NULL)}));
        catalog_query("UPDATE dpsynth.materialization_store SET rules = $2"
                      " WHERE target = $1 AND rules <> $2",
                      ARGUMENTS(table, {JSONBOID, result_value(&left, 0, 0, NULL)}));
    }
}

/* The tables of the set that a foreign key refers to. No new reference is made until commit. */
static List *lock_references(const TableSet *set)
{
    QueryResult keys = catalog_query("SELECT conrelid, confrelid FROM pg_constraint WHERE contype "
                                     "= 'f' AND confrelid = ANY ($1)",
                                     ARGUMENTS(oid_list_argument(set->targets)));
    ListCell *child;
    foreach(child, result_oids(&keys, 0))
        LockRelationOid(lfirst_oid(child), ShareLock);
    return result_oids(&keys, 1);
}

static int compare_row_ids(const void *a, const void *b)
{
    return ItemPointerCompare((ItemPointer)a, (ItemPointer)b);
}

/*
 * DELETE would run the foreign keys' ON DELETE actions, though the keys are about to come back,
 * and would search the children once for each row. This fires no trigger. `kept` is rows_to_keep.
 */
static void remove_referenced_rows(Oid target, const QueryResult *kept)
{
    ItemPointerData *ids = palloc(kept->count * sizeof *ids);
    size_t count = 0;
    for (uint64 row = 0; row < kept->count; row++)
        if (DatumGetObjectId(result_value(kept, row, 0, NULL)) == target)
            ids[count++] = *(ItemPointer)DatumGetPointer(result_value(kept, row, 1, NULL));

    Relation table = table_open(target, RowExclusiveLock);
    CheckCmdReplicaIdentity(table, CMD_DELETE);
    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
    TupleTableSlot *slot = table_slot_create(table, NULL);
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        CHECK_FOR_INTERRUPTS();
        if (!bsearch(&slot->tts_tid, ids, count, sizeof *ids, compare_row_ids))
            simple_table_tuple_delete(table, &slot->tts_tid, snapshot);
    }
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    table_close(table, NoLock);
    CommandCounterIncrement();
}

static void remove_old_rows(const TableSet *set, const List *samples)
{
    List *referenced = lock_references(set);
    QueryResult kept =
        run_query("SELECT * FROM dpsynth.rows_to_keep($1, $2, $3) ORDER BY 2",
                  ARGUMENTS(oid_list_argument(set->targets), oid_list_argument(set->models),
                            text_list_argument(samples)));
    ListCell *cell;
    foreach(cell, set->targets) {
        Oid target = lfirst_oid(cell);
        if (list_member_oid(referenced, target))
            remove_referenced_rows(target, &kept);
        else
            run_query(psprintf("DELETE FROM ONLY %s", relation_sql_name(target)), NULL);
    }
    if (kept.count > 0)
        ereport(NOTICE,
                errmsg("the refresh keeps " UINT64_FORMAT
                       " old rows that other tables may refer to",
                       kept.count),
                errdetail("The new rows do not have their keys."));
}

/* In one statement, so that foreign keys are checked once all the tables are full. */
static void insert_new_rows(const TableSet *set, const List *samples)
{
    StringInfo sql = makeStringInfo();
    for (int i = 0; i < list_length(set->targets); i++)
        appendStringInfo(sql, "%s filled_%d AS (%s)", i ? "," : "WITH", i,
                         insert_statement(set, samples, i));
    appendStringInfoString(sql, " SELECT");
    run_query(sql->data, NULL);
    run_query("SELECT dpsynth.advance_sequences(pg_catalog.unnest($1))",
              ARGUMENTS(oid_list_argument(set->targets)));
}

/* Nothing may be left for the commit, which runs with the caller's rights again. */
static void check_keys_at_once(const TableSet *set)
{
    QueryResult keys = catalog_query(
        "SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ')"
        " FROM pg_constraint WHERE conrelid = ANY ($1) AND condeferrable AND contype <> 't'",
        ARGUMENTS(oid_list_argument(set->targets)));
    const char *names = result_text(&keys, 0, 0);
    if (names)
        run_query(psprintf("SET CONSTRAINTS %s IMMEDIATE", names), NULL);
}

void refresh_tables(Oid target, Argument retrain_epsilon)
{
    PreventCommandIfReadOnly("dpsynth_refresh()");
    TableSet set = lock_table_set(target);
    require_models(&set);
    catalog_query("UPDATE dpsynth.materialization_store SET refreshed_at = now() WHERE " IS_IN_SET,
                  ARGUMENTS(bigint_argument(set.id)));
    if (!retrain_epsilon.is_null)
        retrain_model(linitial_oid(set.models), DatumGetFloat8(retrain_epsilon.value));
    List *samples = draw_samples(&set);

    /* Triggers and index expressions are the owner's, and get no rights beyond the owner's. */
    Oid owner = lock_own_relation(target, AccessShareLock);
    bool is_owner = owner == GetUserId();
    SavedRole saved = is_owner ? (SavedRole){0} : become_role(owner);
    /* Each kind may rest on those after it. */
    static const char *const KINDS[] = {"foreign_keys", "checks", "indexes", "not_null"};
    for (size_t i = 0; i < lengthof(KINDS); i++)
        drop_lapsed_rules(&set, KINDS[i]);
    if (!is_owner)
        check_keys_at_once(&set);
    remove_old_rows(&set, samples);
    insert_new_rows(&set, samples);
    if (!is_owner)
        restore_role(saved);
}
