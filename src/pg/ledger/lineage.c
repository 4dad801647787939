#include "pg/ledger/lineage.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "pg/ledger/account.h"
#include "pg/util/version.h"

static bool any_budget_exists(void)
{
    Relation links = table_open(store_relation("link_store"), AccessShareLock);
    bool exists = RelationGetNumberOfBlocks(links) > 0;
    table_close(links, AccessShareLock);
    return exists;
}

static Oid find_table(const RangeVar *name)
{
    return RangeVarGetRelid(name, NoLock, true);
}

static void link_family(Oid root, const Node *statement)
{
    QueryResult family =
        read_latest("SELECT dpsynth.family_links($1, NULL)", ARGUMENTS(oid_argument(root)));
    Argument links = result_argument(&family, 0);
    if (links.is_null)
        return;
    catalog_query("SELECT dpsynth.add_links($1), dpsynth.record_owner($2)",
                  ARGUMENTS(links, oid_argument(root)));

    const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *)statement : NULL;
    if (rename && rename->renameType == OBJECT_COLUMN)
        catalog_query(
            "SELECT dpsynth.rename_unit($1, $2, $3)",
            ARGUMENTS(links, text_argument(rename->subname), text_argument(rename->newname)));
}

/* A table that leaves its family may take along rows of any member. 0.1.0 linked it in advance. */
static void link_leaver(Oid leaver, Oid parent)
{
    if (!catalog_is_updated())
        return;
    QueryResult found = read_latest("SELECT dpsynth.links_to(ARRAY[dpsynth.root_of($1)], linked) "
                                    "FROM dpsynth.open_account(dpsynth.root_of($2), '{}', NULL)",
                                    ARGUMENTS(oid_argument(leaver), oid_argument(parent)));
    catalog_query("SELECT dpsynth.add_links($1)", ARGUMENTS(result_argument(&found, 0)));
}

/* PostgreSQL reports only the table that is altered. Returns the partition attached, if any. */
static Oid follow_family_changes(const AlterTableStmt *statement)
{
    ListCell *cell;
    foreach(cell, statement->cmds) {
        const AlterTableCmd *command = lfirst(cell);
        if (command->subtype == AT_AttachPartition)
            return find_table(castNode(PartitionCmd, command->def)->name);
        if (command->subtype == AT_DetachPartition ||
            command->subtype == AT_DetachPartitionFinalize)
            link_leaver(find_table(castNode(PartitionCmd, command->def)->name),
                        find_table(statement->relation));
        else if (command->subtype == AT_DropInherit)
            link_leaver(find_table(statement->relation),
                        find_table(castNode(RangeVar, command->def)));
    }
    return InvalidOid;
}

void follow_ddl(const Node *statement)
{
    /* pg_upgrade brings the stores' files along as they are. */
    if (IsBinaryUpgrade || !any_budget_exists())
        return;
    Oid attached = IsA(statement, AlterTableStmt)
                       ? follow_family_changes((const AlterTableStmt *)statement)
                       : InvalidOid;
    QueryResult roots =
        read_latest("SELECT DISTINCT dpsynth.touched_roots($1)", ARGUMENTS(oid_argument(attached)));
    for (uint64 row = 0; row < roots.count; row++)
        link_family(DatumGetObjectId(result_value(&roots, row, 0, NULL)), statement);
}
