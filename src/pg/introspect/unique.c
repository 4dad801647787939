/* Unique indexes and exclusion constraints: chooses the columns that will differ in every row. */
#include "pg/introspect/draft.h"

#include <math.h>

#include "access/genam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/types/fresh.h"

typedef struct UniqueIndex {
    char *name;
    List *members;     /* columns, as integers; a difference in any one is enough */
    List *overlapping; /* Expressions that an exclusion constraint forbids to overlap */
    char *predicate;   /* SQL, or NULL */
    bool nulls_differ; /* a NULL in any member exempts the row */
} UniqueIndex;

/* least(a, b), greatest(a, b): an unordered pair is unique if it is always given in order. */
static void order_pair(Draft *draft, const UniqueIndex *index, Node *tree)
{
    if (!IsA(tree, MinMaxExpr) || castNode(MinMaxExpr, tree)->op != IS_LEAST)
        return;
    List *pair = castNode(MinMaxExpr, tree)->args;
    if (list_length(pair) == 2)
        add_check(
            draft, index->name,
            psprintf("%s <= %s", row_sql(draft, linitial(pair)), row_sql(draft, lsecond(pair))));
}

static void add_members(Draft *draft, UniqueIndex *index, Expression *element)
{
    order_pair(draft, index, element->tree);
    index->nulls_differ &= !contain_nonstrict_functions(element->tree);
    for (int column = -1; (column = bms_next_member(element->columns, column)) >= 0;) {
        DraftColumn *facts = &draft->columns[column];
        if (facts->is_generated) {
            add_members(draft, index, facts->computed);
            continue;
        }
        index->members = list_append_unique_int(index->members, column);
        if (!IsA(element->tree, Var) && bms_num_members(element->columns) == 1)
            facts->must_differ = lappend(facts->must_differ, element);
    }
}

static UniqueIndex *read_index(Draft *draft, Relation relation)
{
    Form_pg_index form = relation->rd_index;
    UniqueIndex *index = ALLOCATE(UniqueIndex, 1);
    index->name = pstrdup(RelationGetRelationName(relation));
    index->nulls_differ = !form->indnullsnotdistinct;
    List *predicate = RelationGetIndexPredicate(relation);
    if (predicate)
        index->predicate = source_sql(draft, (Node *)make_ands_explicit(predicate));
    Oid *operators = NULL, *functions;
    uint16 *strategies;
    if (form->indisexclusion)
        RelationGetExclusionInfo(relation, &operators, &functions, &strategies);

    List *expressions = RelationGetIndexExpressions(relation);
    for (int i = 0, next_expression = 0; i < form->indnkeyatts; i++) {
        AttrNumber attribute = form->indkey.values[i];
        const char *sql =
            attribute ? quote_identifier(
                            draft->schema->columns[draft->column_of_attribute[attribute]].name)
                      : source_sql(draft, list_nth(expressions, next_expression++));
        Expression *element = compile_expression(
            draft->row, parse_expression(draft->row, sql, index->name), index->name);
        if (!operators || strcmp(get_opname(operators[i]), "=") == 0)
            add_members(draft, index, element);
        else if (strcmp(get_opname(operators[i]), "&&") == 0)
            index->overlapping = lappend(index->overlapping, element);
    }
    return index;
}

/* Narrow indexes come first, since they make wider ones unique too. */
static int compare_indexes(const ListCell *left, const ListCell *right)
{
    const UniqueIndex *a = lfirst(left), *b = lfirst(right);
    int by_width = COMPARE(list_length(a->members) + list_length(a->overlapping),
                           list_length(b->members) + list_length(b->overlapping));
    return by_width ? by_width : strcmp(a->name, b->name);
}

/* An index on the day, month or year of a time needs its values that far apart. */
static bool spread_numbers(Draft *draft, int index)
{
    static const double UNITS[] = {1, 60, 3600, 86400, 31 * 86400, 366 * 86400};
    Column *column = &draft->schema->columns[index];
    const NumberFormat *format = &draft->row->types[index].number;
    for (int i = 0; i < COUNT_OF(UNITS) && !fresh_values_fit(draft, index, true); i++)
        column->step = format->step_microseconds
                           ? ceil(UNITS[i] * 1e6 / (double)format->step_microseconds)
                           : format->steps_per_unit * pow(10, i);
    return fresh_values_fit(draft, index, true);
}

/* How many different values can be made up for the column. */
static uint64 capacity_of(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    if (column->parent != NONE || (column_is_modelled(column) && !column_is_plain(column)))
        return 0;
    if (!column->placeholder || draft->columns[index].must_differ)
        choose_placeholder(draft, index, true);
    if (draft->columns[index].must_differ && column->bounds.kind == FEATURE_NUMBER &&
        !spread_numbers(draft, index))
        return 0;
    return fresh_values(column, &draft->row->types[index]).capacity;
}

/* Days, flags, listed values and measurements in a key say something, and are not identifiers. */
static bool is_descriptive(const Draft *draft, int index)
{
    const ColumnOptions *options = draft->columns[index].options;
    const NumberFormat *format = &draft->row->types[index].number;
    return draft->schema->columns[index].bounds.kind == FEATURE_PUBLIC_LABELS || options->min ||
           options->max ||
           (is_number(format) &&
            (format->step_microseconds || !format->whole || format->steps_per_unit > 1));
}

/* The member best placed to be different in every row by itself, or NONE. */
static int choose_carrier(Draft *draft, const UniqueIndex *index)
{
    int best = NONE, best_score = -1;
    ListCell *cell;
    foreach(cell, index->members) {
        int column = lfirst_int(cell);
        int score = 4 * (draft->schema->columns[column].treatment == TREATMENT_KEY) +
                    2 * !is_descriptive(draft, column) + !draft->columns[column].is_foreign_key;
        /* There are fewer dates than that, but more than any table has days. */
        uint64 needed = is_calendar(&draft->row->types[column].number) ? 1000000 : LARGE_CAPACITY;
        if (score > best_score && capacity_of(draft, column) >= needed) {
            best = column;
            best_score = score;
        }
    }
    return best;
}

/* range(a, b): the starts lie two lengths apart, and each end one length after its start. */
static int space_out_ranges(Draft *draft, const UniqueIndex *index, Node *range)
{
    List *ends = IsA(range, FuncExpr) ? castNode(FuncExpr, range)->args : NIL;
    int first = list_length(ends) >= 2 ? column_under_casts(linitial(ends)) : NONE;
    int last = first != NONE ? column_under_casts(lsecond(ends)) : NONE;
    if (last == NONE || last == first)
        return NONE;
    Column *start = &draft->schema->columns[first], *end = &draft->schema->columns[last];
    const NumberFormat *format = &draft->row->types[first].number;
    double ratio = number_ratio(format, &draft->row->types[last].number);
    if (start->treatment != TREATMENT_NUMBER || end->treatment != TREATMENT_NUMBER || ratio == 0)
        return NONE;

    bool counts_seconds = is_calendar(format) && format->type != DATEOID;
    double length = format->steps_per_unit * (counts_seconds ? 1800 : 1);
    start->step = 2 * length;
    end->step = length * ratio;
    end->anchor = first;
    start->bounds.nullable = end->bounds.nullable = false;
    treat(end, TREATMENT_GAP, psprintf("constraint \"%s\" forbids overlaps", index->name));
    return first;
}

static int carrier_against_overlaps(Draft *draft, UniqueIndex *index)
{
    ListCell *cell;
    foreach(cell, index->overlapping) {
        Node *tree = ((Expression *)lfirst(cell))->tree;
        int column = column_under_casts(tree);
        if (column != NONE && draft->columns[column].is_generated)
            column = space_out_ranges(draft, index, draft->columns[column].computed->tree);
        else if (column == NONE)
            column = space_out_ranges(draft, index, tree);
        if (column != NONE && capacity_of(draft, column) > 0) {
            index->members = list_append_unique_int(index->members, column);
            return column;
        }
    }
    return NONE;
}

/* A parent's rows differ only in all of their fields together. */
static bool holds_whole_reference(const Schema *schema, const UniqueIndex *index, int column)
{
    int parent = schema->columns[column].parent;
    for (int i = 0; parent != NONE && i < schema->column_count; i++)
        if (schema->columns[i].parent == parent && !list_member_int(index->members, i))
            return false;
    return parent != NONE;
}

/* With no carrier, all members count together, as the digits of a number do. */
static bool takes_part(Draft *draft, const UniqueIndex *index, int column, int carrier)
{
    const Column *member = &draft->schema->columns[column];
    if (member->parent != NONE)
        return (carrier == NONE || draft->schema->columns[carrier].treatment != TREATMENT_KEY) &&
               holds_whole_reference(draft->schema, index, column);
    if (carrier != NONE)
        return column == carrier;
    /* UNIQUE (kind) WHERE is_default is better met by few defaults than by cycling the kinds. */
    if (index->predicate && member->bounds.exhaustive)
        return false;
    return capacity_of(draft, column) > 0;
}

static char *exemption_of(const Schema *schema, const UniqueIndex *index)
{
    StringInfo sql = makeStringInfo();
    if (index->predicate)
        appendStringInfo(sql, "(%s) IS NOT TRUE", index->predicate);
    ListCell *cell;
    foreach(cell, index->nulls_differ ? index->members : NIL) {
        const Column *column = &schema->columns[lfirst_int(cell)];
        if (column->bounds.nullable)
            appendStringInfo(sql, "%s%s IS NULL", sql->len ? " OR " : "",
                             quote_identifier(column->name));
    }
    return sql->len ? sql->data : NULL;
}

static void treat_index(Draft *draft, UniqueIndex *index, UniqueKey *key)
{
    int carrier = choose_carrier(draft, index);
    if (carrier == NONE)
        carrier = carrier_against_overlaps(draft, index);
    *key = (UniqueKey){index->name, ALLOCATE(int, list_length(index->members))};
    ListCell *cell;
    foreach(cell, index->members) {
        Column *column = &draft->schema->columns[lfirst_int(cell)];
        if (takes_part(draft, index, lfirst_int(cell), carrier))
            key->columns[key->column_count++] = lfirst_int(cell);
        else if (column_is_plain(column) && !is_descriptive(draft, lfirst_int(cell)))
            treat(column, TREATMENT_PLACEHOLDER, psprintf("it is part of \"%s\"", index->name));
    }
    for (int i = 0; i < key->column_count; i++) {
        Column *column = &draft->schema->columns[key->columns[i]];
        column->bounds.nullable &= index->nulls_differ;
        if (column->parent == NONE && column->treatment != TREATMENT_KEY)
            treat(column, TREATMENT_KEY, psprintf("\"%s\" makes it unique", index->name));
    }
    key->exemption = exemption_of(draft->schema, index);
}

void treat_unique_keys(Draft *draft)
{
    List *indexes = NIL;
    ListCell *cell;
    foreach(cell, RelationGetIndexList(draft->relation)) {
        Relation relation = index_open(lfirst_oid(cell), AccessShareLock);
        if (relation->rd_index->indisunique || relation->rd_index->indisexclusion)
            indexes = lappend(indexes, read_index(draft, relation));
        index_close(relation, AccessShareLock);
    }
    list_sort(indexes, compare_indexes);
    draft->schema->keys = ALLOCATE(UniqueKey, list_length(indexes));
    foreach(cell, indexes)
        treat_index(draft, lfirst(cell), &draft->schema->keys[draft->schema->key_count++]);
}
