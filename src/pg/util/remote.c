#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/util/names.h"
#include "pg/util/query.h"
#include "pg/util/remote.h"

static QueryDesc *start_query(Query *query, const char *sql)
{
    QueryDesc *running = CreateQueryDesc(pg_plan_query(query, sql, 0, NULL), sql,
                                         GetActiveSnapshot(), NULL, None_Receiver, NULL, NULL, 0);
    ExecutorStart(running, 0);
    return running;
}

static void end_query(QueryDesc *running)
{
    ExecutorFinish(running);
    ExecutorEnd(running);
    FreeQueryDesc(running);
}

static Bitmapset *columns_read(const ScanState *node)
{
    const Scan *scan = (const Scan *)node->ps.plan;
    Bitmapset *columns = NULL;
    pull_varattnos((Node *)scan->plan.targetlist, scan->scanrelid, &columns);
    pull_varattnos((Node *)scan->plan.qual, scan->scanrelid, &columns);
    /* Under a join, a scan lists all of its table's columns, though it fetches only these. */
    RangeTblEntry *table = exec_rt_fetch(scan->scanrelid, node->ps.state);
#if PG_VERSION_NUM >= 160000
    if (table->perminfoindex == 0)
        return columns;
    return bms_intersect(
        columns, getRTEPermissionInfo(node->ps.state->es_rteperminfos, table)->selectedCols);
#else
    return bms_intersect(columns, table->selectedCols);
#endif
}

static char *select_no_rows(Oid table, const Bitmapset *columns)
{
    StringInfo list = makeStringInfo();
    for (int member = -1; (member = bms_next_member(columns, member)) >= 0;) {
        int column = member + FirstLowInvalidHeapAttributeNumber;
        if (column > 0)
            appendStringInfo(list, "%s%s", list->len ? ", " : "",
                             quote_identifier(get_attname(table, (AttrNumber)column, false)));
    }
    return psprintf("SELECT %s FROM ONLY %s LIMIT 0", list->data, relation_sql_name(table));
}

/* Rights were checked on the parent or view, and the user may have none on the table itself. */
static void read_as_scan_does(Query *query, const ForeignScanState *node)
{
    const ForeignScan *scan = castNode(ForeignScan, node->ss.ps.plan);
#if PG_VERSION_NUM >= 160000
    RTEPermissionInfo *rights = linitial(query->rteperminfos);
    rights->checkAsUser = scan->checkAsUser;
#else
    RangeTblEntry *rights = linitial(query->rtable);
    rights->checkAsUser = exec_rt_fetch(scan->scan.scanrelid, node->ss.ps.state)->checkAsUser;
#endif
    rights->requiredPerms = 0;
}

static void check_scan(const ForeignScanState *node)
{
    char *sql =
        select_no_rows(RelationGetRelid(node->ss.ss_currentRelation), columns_read(&node->ss));
    /* Nor any on its schema. */
    SavedRole saved = become_role(extension_owner());
    Query *query = parse_select(sql);
    restore_role(saved);
    read_as_scan_does(query, node);
    QueryDesc *running = start_query(query, sql);
#if PG_VERSION_NUM >= 180000
    ExecutorRun(running, ForwardScanDirection, 0);
#else
    ExecutorRun(running, ForwardScanDirection, 0, true);
#endif
    end_query(running);
}

static bool check_scans_under(PlanState *node, void *unused)
{
    if (IsA(node, ForeignScanState) && ((ScanState *)node)->ss_currentRelation)
        check_scan((ForeignScanState *)node);
    return planstate_tree_walker(node, check_scans_under, NULL);
}

void check_foreign_scans(const char *sql)
{
    QueryDesc *running = start_query(parse_select(sql), sql);
    check_scans_under(running->planstate, NULL);
    end_query(running);
}
