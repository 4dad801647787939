#include "pg/estimate/figures.h"

#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "model/links.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"

/* A query whose expressions are being read, inside those that enclose it. */
typedef struct Scope {
    const Query *query;
    struct Scope *outer;
    Ingredients *found;
} Scope;

static bool read_expression(Node *node, void *context);

static Scope *enclosing(Scope *scope, Index levels)
{
    while (levels-- > 0 && scope->outer)
        scope = scope->outer;
    return scope;
}

/* The query behind an item of FROM. Its `query` is NULL if there is none, or it is recursive. */
static Scope enter_item(const RangeTblEntry *item, Scope *scope)
{
    Scope inner = {item->rtekind == RTE_SUBQUERY ? item->subquery : NULL, scope, scope->found};
    if (item->rtekind != RTE_CTE)
        return inner;
    inner.outer = enclosing(scope, item->ctelevelsup);
    ListCell *cell;
    foreach(cell, inner.outer->query->cteList) {
        const CommonTableExpr *common = lfirst(cell);
        if (strcmp(common->ctename, item->ctename) == 0 && !common->cterecursive)
            inner.query = (const Query *)common->ctequery;
    }
    return inner;
}

static void read_output(Scope scope, AttrNumber column)
{
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (!scope.query)
        return;
    if (!scope.query->setOperations) {
        const TargetEntry *output = get_tle_by_resno(scope.query->targetList, column);
        read_expression(output ? (Node *)output->expr : NULL, &scope);
        return;
    }
    ListCell *branch;
    foreach(branch, scope.query->rtable)
        read_output(enter_item(lfirst(branch), &scope), column);
}

static bool is_made_up(Oid relation, AttrNumber number)
{
    if (number <= 0 || !is_model_relation(relation))
        return false;
    const Model *model = load_model(relation);
    const Column *column = find_schema_column(&model->schema, name_in_model(relation, number));
    if (!column || (model->links && model->links->is_public))
        return false;
    return !column_is_modelled(column) && column->transform != TRANSFORM_LINKED;
}

static void read_column(const Var *column, Scope *scope)
{
    scope = enclosing(scope, column->varlevelsup);
    const RangeTblEntry *item = rt_fetch(column->varno, scope->query->rtable);
    if (item->rtekind == RTE_RELATION)
        scope->found->has_made_up_column |= is_made_up(item->relid, column->varattno);
    else if (item->rtekind == RTE_JOIN && column->varattno > 0)
        read_expression(list_nth(item->joinaliasvars, column->varattno - 1), scope);
#if PG_VERSION_NUM >= 180000
    else if (item->rtekind == RTE_GROUP)
        read_expression(list_nth(item->groupexprs, column->varattno - 1), scope);
#endif
    else
        read_output(enter_item(item, scope), column->varattno);
}

/* To count the rows of such a subquery is to count distinct values. */
static bool reads_distinct_rows(Scope *scope)
{
    ListCell *cell;
    foreach(cell, scope->query->rtable) {
        const Query *inner = enter_item(lfirst(cell), scope).query;
        if (inner && (inner->distinctClause || (inner->groupClause && !inner->hasAggs)))
            return true;
    }
    return false;
}

static bool is_aggregate(const Aggref *call, const char *name)
{
    return get_func_namespace(call->aggfnoid) == PG_CATALOG_NAMESPACE &&
           strcmp(get_func_name(call->aggfnoid), name) == 0;
}

static bool read_expression(Node *node, void *context)
{
    Scope *scope = context;
    if (!node)
        return false;
    if (IsA(node, Var)) {
        read_column((Var *)node, scope);
        return false;
    }
    if (IsA(node, Query)) {
        read_output((Scope){(Query *)node, scope, scope->found}, 1);
        return false;
    }
    if (IsA(node, Aggref)) {
        const Aggref *call = (Aggref *)node;
        bool is_count = is_aggregate(call, "count");
        bool is_total = (is_count || is_aggregate(call, "sum") || is_aggregate(call, "avg")) &&
                        !call->aggdistinct && !reads_distinct_rows(scope);
        scope->found->has_total |= is_total;
        scope->found->has_other_aggregate |= !is_total;
        if (is_count)
            return false;
    }
    return expression_tree_walker(node, read_expression, scope);
}

Ingredients find_ingredients(const Query *query, AttrNumber column)
{
    Ingredients found = {0};
    read_output((Scope){query, NULL, &found}, column);
    return found;
}
