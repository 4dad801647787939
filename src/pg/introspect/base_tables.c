#include "pg/introspect/base_tables.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "base/common.h"

typedef struct Descent {
    List *tables;
    List *views;   /* that are being looked through */
    List *queries; /* likewise, the innermost first */
} Descent;

static void add_relation(Descent *descent, Oid oid, int *columns, bool is_sole);
static void add_query(Descent *descent, const Query *query, const int *outputs, bool is_sole);

/* A map from attribute numbers to the source's columns, that knows none yet. */
static int *empty_map(int attribute_count)
{
    int *columns = ALLOCATE(int, attribute_count + 1);
    for (int i = 0; i <= attribute_count; i++)
        columns[i] = NONE;
    return columns;
}

/* Carries the map of a query's outputs over to the entry of its range table that they copy. */
static int *map_input(const Query *query, const int *outputs, int entry)
{
    int *columns = empty_map(MaxTupleAttributeNumber);
    ListCell *cell;
    foreach(cell, query->targetList) {
        const TargetEntry *output = lfirst(cell);
        const Var *input = (const Var *)output->expr;
        if (!output->resjunk && IsA(input, Var) && input->varlevelsup == 0 && input->varattno > 0 &&
            (input->varno == entry || query->setOperations) && columns[input->varattno] == NONE)
            columns[input->varattno] = outputs[output->resno];
    }
    return columns;
}

/* It sees the queries around its own WITH, and not those around the place that names it. */
static void add_with_query(Descent *descent, const RangeTblEntry *input, const int *outputs,
                           bool is_sole)
{
    List *queries = descent->queries;
    descent->queries = list_copy_tail(queries, (int)input->ctelevelsup);
    ListCell *cell;
    foreach(cell, linitial_node(Query, descent->queries)->cteList) {
        const CommonTableExpr *with = lfirst(cell);
        if (strcmp(with->ctename, input->ctename) == 0)
            add_query(descent, castNode(Query, with->ctequery), outputs, is_sole);
    }
    descent->queries = queries;
}

static void add_query(Descent *descent, const Query *query, const int *outputs, bool is_sole)
{
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (query->hasAggs || query->groupClause || query->groupingSets)
        return;
    descent->queries = lcons((Query *)query, descent->queries);
    const List *from = query->jointree->fromlist;
    is_sole &= list_length(from) == 1 && IsA(linitial(from), RangeTblRef) && !query->hasTargetSRFs;
    ListCell *cell;
    foreach(cell, query->rtable) {
        const RangeTblEntry *input = lfirst(cell);
        int *columns = map_input(query, outputs, foreach_current_index(cell) + 1);
        if (input->rtekind == RTE_RELATION && input->inFromCl)
            add_relation(descent, input->relid, columns, is_sole);
        else if (input->rtekind == RTE_SUBQUERY)
            add_query(descent, input->subquery, columns, is_sole);
        else if (input->rtekind == RTE_CTE && !input->self_reference)
            add_with_query(descent, input, columns, is_sole);
    }
    descent->queries = list_delete_first(descent->queries);
}

/* Partitions and children can have foreign keys that their parent lacks. */
static void add_children(Descent *descent, Relation parent, const int *columns)
{
    ListCell *cell;
    foreach(cell, find_inheritance_children(RelationGetRelid(parent), AccessShareLock)) {
        int *inherited = empty_map(MaxHeapAttributeNumber);
        for (int i = 0; i < RelationGetNumberOfAttributes(parent); i++)
            if (columns[i + 1] != NONE)
                inherited[get_attnum(lfirst_oid(cell),
                                     NameStr(TupleDescAttr(parent->rd_att, i)->attname))] =
                    columns[i + 1];
        add_relation(descent, lfirst_oid(cell), inherited, false);
    }
}

/* The definition of a view or a materialized view; NULL for a table. */
static const Query *query_of(Relation relation)
{
    for (int i = 0; relation->rd_rules && i < relation->rd_rules->numLocks; i++)
        if (relation->rd_rules->rules[i]->event == CMD_SELECT)
            return copyObjectImpl(linitial(relation->rd_rules->rules[i]->actions));
    return NULL;
}

static void add_relation(Descent *descent, Oid oid, int *columns, bool is_sole)
{
    CHECK_FOR_INTERRUPTS();
    if (list_member_oid(descent->views, oid))
        return;
    BaseTable table = {relation_open(oid, AccessShareLock), columns, is_sole};
    descent->tables = lappend(descent->tables, duplicate(&table, 1, sizeof table));
    const Query *query = query_of(table.relation);
    descent->views = lappend_oid(descent->views, oid);
    if (query)
        add_query(descent, query, columns, is_sole);
    else
        add_children(descent, table.relation, columns);
    descent->views = list_delete_last(descent->views);
}

List *open_base_tables(Relation source)
{
    int *columns = empty_map(RelationGetNumberOfAttributes(source));
    for (int i = 0, column = 0; i < RelationGetNumberOfAttributes(source); i++)
        if (!TupleDescAttr(source->rd_att, i)->attisdropped)
            columns[i + 1] = column++;
    Descent descent = {0};
    add_relation(&descent, RelationGetRelid(source), columns, true);
    return descent.tables;
}

void close_base_tables(List *tables)
{
    ListCell *table;
    foreach(table, tables)
        relation_close(((BaseTable *)lfirst(table))->relation, NoLock);
}

const BaseTable *sole_table(const List *tables)
{
    const BaseTable *sole = NULL;
    const ListCell *table;
    foreach(table, tables)
        if (((BaseTable *)lfirst(table))->is_sole)
            sole = lfirst(table);
    return sole;
}

Node *over_row(const BaseTable *table, const Row *row, Node *tree)
{
    tree = copyObjectImpl(tree);
    ListCell *cell;
    foreach(cell, pull_var_clause(tree, 0)) {
        Var *variable = lfirst(cell);
        /* The allow-list speaks of system columns. */
        if (variable->varattno <= 0)
            continue;
        if (table->columns[variable->varattno] == NONE)
            return NULL;
        *variable = *column_variable(row, table->columns[variable->varattno]);
    }
    return tree;
}
