/*
 * The event trigger that links tables to their budgets as they are created, renamed or attached.
 * It is in C because it needs the parse tree, and charges newer than the transaction's snapshot.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "pg/ledger/account.h"

static bool any_budget_exists(void)
{
    Relation links = table_open(store_relation("link_store"), AccessShareLock);
    bool exists = RelationGetNumberOfBlocks(links) > 0;
    table_close(links, AccessShareLock);
    return exists;
}

/* PostgreSQL reports only the parent of an ATTACH PARTITION. */
static Oid attached_partition(const Node *statement)
{
    if (!IsA(statement, AlterTableStmt))
        return InvalidOid;
    const List *commands = ((const AlterTableStmt *)statement)->cmds;
    const AlterTableCmd *command = commands ? linitial(commands) : NULL;
    if (!command || command->subtype != AT_AttachPartition)
        return InvalidOid;
    return RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true);
}

static void link_family(Oid root, const Node *statement)
{
    Account account = read_account((Holder){root});
    if (account.links.is_null)
        return;
    catalog_query("SELECT dpsynth.add_links($1), dpsynth.record_owner($2)",
                  ARGUMENTS(account.links, oid_argument(root)));

    const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *)statement : NULL;
    if (rename && rename->renameType == OBJECT_COLUMN)
        catalog_query("SELECT dpsynth.rename_unit($1, $2, $3)",
                      ARGUMENTS(account.links, text_argument(rename->subname),
                                text_argument(rename->newname)));
}

PG_FUNCTION_INFO_V1(dpsynth_follow_ddl);
Datum dpsynth_follow_ddl(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        elog(ERROR, "not fired by the event trigger manager");
    /* pg_upgrade brings the stores' files along as they are. */
    if (IsBinaryUpgrade || !any_budget_exists())
        PG_RETURN_VOID();

    const Node *statement = ((EventTriggerData *)fcinfo->context)->parsetree;
    QueryResult roots = read_latest("SELECT DISTINCT dpsynth.touched_roots($1)",
                                    ARGUMENTS(oid_argument(attached_partition(statement))));
    for (uint64 row = 0; row < roots.count; row++)
        link_family(DatumGetObjectId(result_value(&roots, row, 0, NULL)), statement);
    PG_RETURN_VOID();
}
