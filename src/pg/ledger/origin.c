/*
 * A view may draw on a table's budget only if adding a row to the table adds at most one row to
 * the view, and changes no other.
 */
#include "pg/ledger/origin.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* Anyone can label a function IMMUTABLE and read a table in it. C code is a superuser's. */
static bool is_written_by_user(Oid function)
{
    if (function < FirstNormalObjectId)
        return false;
    Oid language = DatumGetObjectId(
        GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function)));
    return language != ClanguageId && language != INTERNALlanguageId;
}

/*
 * A stable function that is parallel safe, such as now() or a cast of a timestamp, depends on the
 * session and not on data. Those that read tables or statistics are not parallel safe.
 */
static bool may_see_other_rows(Oid function, void *obstacle)
{
    char volatility = func_volatile(function);
    if (!is_written_by_user(function) &&
        (volatility == PROVOLATILE_IMMUTABLE ||
         (volatility == PROVOLATILE_STABLE && func_parallel(function) == PROPARALLEL_SAFE)))
        return false;
    *(const char **)obstacle =
        psprintf("calls %s, which could depend on other rows", format_procedure(function));
    return true;
}

static bool looks_at_other_rows(Node *node, void *obstacle)
{
    if (!node)
        return false;
    /* Where and when a row was stored depends on the rows before it. */
    if (IsA(node, Var) && ((Var *)node)->varattno < 0) {
        *(const char **)obstacle = "uses a system column";
        return true;
    }
    return check_functions_in_node(node, may_see_other_rows, obstacle) ||
           expression_tree_walker(node, looks_at_other_rows, obstacle);
}

/* NULL unless FROM holds exactly one thing, which is no join. */
static RangeTblEntry *only_input(const Query *query)
{
    const List *from = query->jointree->fromlist;
    if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
        return NULL;
    return rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
}

static const char *obstacle_in_clauses(const Query *query)
{
    if (query->setOperations)
        return "uses UNION, INTERSECT or EXCEPT";
    if (query->hasAggs || query->groupClause || query->groupingSets || query->havingQual)
        return "groups or aggregates rows";
    if (query->hasWindowFuncs)
        return "uses a window function";
    if (query->distinctClause)
        return "uses DISTINCT";
    if (query->limitCount || query->limitOffset)
        return "uses LIMIT or OFFSET";
    if (query->hasSubLinks)
        return "has a subquery in an expression";
    if (query->hasTargetSRFs)
        return "calls a set-returning function";
    if (query->cteList)
        return "uses WITH";
    if (query->rowMarks)
        return "locks rows";
    return NULL;
}

static const char *find_obstacle(const Query *query)
{
    check_stack_depth();
    const char *obstacle = obstacle_in_clauses(query);
    if (obstacle)
        return obstacle;
    const RangeTblEntry *input = only_input(query);
    if (!input || (input->rtekind != RTE_RELATION && input->rtekind != RTE_SUBQUERY))
        return "does not read exactly one table";
    if (input->tablesample)
        return "uses TABLESAMPLE";

    Node *expressions = (Node *)list_make2(query->targetList, query->jointree->quals);
    if (looks_at_other_rows(expressions, &obstacle))
        return obstacle;
    return input->rtekind == RTE_SUBQUERY ? find_obstacle(input->subquery) : NULL;
}

/* The input column that an output column copies; 0 if it is computed. */
static AttrNumber input_column(const Query *query, AttrNumber column)
{
    const TargetEntry *entry = get_tle_by_resno(query->targetList, column);
    const Expr *expression = entry ? entry->expr : NULL;
    return expression && IsA(expression, Var) ? ((const Var *)expression)->varattno : 0;
}

/* Steps from a row-wise view to the relation under it. */
static void descend(Origin *origin, const Query *query)
{
    AttrNumber unit = origin->unit ? get_attnum(origin->relation, origin->unit) : 0;
    const RangeTblEntry *input;
    do {
        unit = input_column(query, unit);
        input = only_input(query);
        query = input->subquery;
    } while (input->rtekind == RTE_SUBQUERY);

    if (origin->unit && unit <= 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unit \"%s\" of view \"%s\" is not a plain column of \"%s\"", origin->unit,
                       get_rel_name(origin->relation), get_rel_name(input->relid)),
                errhint("Select the table's unit column in the view as it is, with no cast."));
    origin->views = lappend_oid(origin->views, origin->relation);
    origin->relation = input->relid;
    origin->unit = origin->unit ? get_attname(input->relid, unit, false) : NULL;
}

static Relation open_source(Oid source)
{
    Relation relation = try_relation_open(source, AccessShareLock);
    if (!relation)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", source));
    char kind = relation->rd_rel->relkind;
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
        kind != RELKIND_FOREIGN_TABLE && kind != RELKIND_VIEW && kind != RELKIND_MATVIEW)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" has no privacy budget", RelationGetRelationName(relation)),
                errhint("Name a table, a view or a materialized view."));
    return relation;
}

Origin trace_origin(Oid source, const char *unit)
{
    Origin origin = {source, NULL, unit, GetUserId()};
    while (!origin.obstacle && !list_member_oid(origin.views, origin.relation)) {
        Relation relation = open_source(origin.relation);
        char kind = relation->rd_rel->relkind;
        const Query *query = kind == RELKIND_VIEW ? copyObject(get_view_query(relation)) : NULL;
        if (query)
            origin.checked_as =
                RelationHasSecurityInvoker(relation) ? GetUserId() : relation->rd_rel->relowner;
        relation_close(relation, NoLock);

        if (kind == RELKIND_MATVIEW)
            origin.obstacle = "is a materialized view";
        else if (!query)
            return origin;
        else if (!(origin.obstacle = find_obstacle(query)))
            descend(&origin, query);
    }
    if (!origin.obstacle)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("view \"%s\" is defined in terms of itself", get_rel_name(origin.relation)));
    return origin;
}
