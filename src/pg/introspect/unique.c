#include "pg/introspect/unique.h"

#include <math.h>

#include "access/genam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/common.h"
#include "pg/introspect/base_tables.h"
#include "pg/introspect/patterns.h"
#include "pg/introspect/placeholders.h"
#include "pg/types/fresh.h"

typedef struct UniqueIndex {
    char *name;
    List *columns;     /* as integers; a difference in any one is enough */
    List *overlapping; /* Expressions that an exclusion constraint forbids to overlap */
    char *predicate;   /* SQL, or NULL */
    bool nulls_differ; /* a NULL in any of them exempts the row */
} UniqueIndex;

/* least(a, b), greatest(a, b): an unordered pair is unique if it is always given in order. */
static void order_pair(SchemaBuilder *builder, const UniqueIndex *index, Node *tree)
{
    if (!IsA(tree, MinMaxExpr) || castNode(MinMaxExpr, tree)->op != IS_LEAST)
        return;
    List *pair = castNode(MinMaxExpr, tree)->args;
    if (list_length(pair) == 2)
        add_check(
            builder, index->name,
            parse_expression(builder->row, psprintf("%s <= %s", row_sql(builder, linitial(pair)),
                                                    row_sql(builder, lsecond(pair)))),
            true);
}

static void add_columns(SchemaBuilder *builder, UniqueIndex *index, Expression *element)
{
    if (!element)
        return;
    order_pair(builder, index, element->tree);
    index->nulls_differ &= !contain_nonstrict_functions(element->tree);
    for (int column = -1; (column = bms_next_member(element->columns, column)) >= 0;) {
        ColumnFacts *facts = &builder->columns[column];
        if (facts->is_generated) {
            add_columns(builder, index, facts->computed);
            continue;
        }
        index->columns = list_append_unique_int(index->columns, column);
        if (!IsA(element->tree, Var) && bms_num_members(element->columns) == 1)
            facts->must_differ = lappend(facts->must_differ, element);
    }
}

/* Not RelationGetIndexExpressions or its twin, which run any function of constants. */
static Node *stored_tree(Relation index, AttrNumber attribute)
{
    bool is_null;
    Datum stored = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, attribute, &is_null);
    return is_null ? NULL : stringToNode(TextDatumGetCString(stored));
}

/* The index's columns and expressions, and last its predicate or NULL. */
static List *index_trees(Relation index)
{
    Form_pg_index form = index->rd_index;
    List *expressions = (List *)stored_tree(index, Anum_pg_index_indexprs), *trees = NIL;
    for (int i = 0, next_expression = 0; i < form->indnkeyatts; i++)
        trees = lappend(trees, form->indkey.values[i] ? makeVar(1, form->indkey.values[i],
                                                                InvalidOid, -1, InvalidOid, 0)
                                                      : list_nth(expressions, next_expression++));
    return lappend(trees, stored_tree(index, Anum_pg_index_indpred));
}

/* Of an expression that may not run, one can only hope that it differs when its columns do. */
static void add_opaque_columns(SchemaBuilder *builder, UniqueIndex *index, Node *tree)
{
    index->nulls_differ = false;
    ListCell *variable;
    foreach(variable, pull_var_clause(tree, 0))
        if (lfirst_node(Var, variable)->varattno > 0)
            add_columns(builder, index, compile_expression(builder->row, lfirst(variable)));
}

/* NULL if the source lacks any of its columns. */
static UniqueIndex *read_index(SchemaBuilder *builder, const BaseTable *table, Relation relation)
{
    Form_pg_index form = relation->rd_index;
    List *trees = (List *)over_row(table, builder->row, (Node *)index_trees(relation));
    if (!trees)
        return NULL;
    UniqueIndex *index = ALLOCATE(UniqueIndex, 1);
    index->name = pstrdup(RelationGetRelationName(relation));
    index->nulls_differ = !form->indnullsnotdistinct;
    const char *owner = psprintf("index \"%s\"", index->name);
    Node *predicate = prepare_tree(llast(trees));
    if (predicate && admit_tree(builder, predicate, owner))
        index->predicate = row_sql(builder, predicate);
    Oid *operators = NULL, *functions;
    uint16 *strategies;
    if (form->indisexclusion)
        RelationGetExclusionInfo(relation, &operators, &functions, &strategies);

    for (int i = 0; i < form->indnkeyatts; i++) {
        Node *tree = prepare_tree(list_nth(trees, i));
        const char *operator= operators ? get_opname(operators[i]) : "=";
        if (!admit_tree(builder, tree, owner))
            add_opaque_columns(builder, index, tree);
        else if (strcmp(operator, "=") == 0)
            add_columns(builder, index, compile_expression(builder->row, tree));
        else if (strcmp(operator, "&&") == 0)
            index->overlapping =
                lappend(index->overlapping, compile_expression(builder->row, tree));
    }
    return index;
}

bool is_unique_over(Relation table, const AttrNumber *attributes, int count)
{
    bool is_unique = false;
    ListCell *cell;
    foreach(cell, RelationGetIndexList(table)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        Form_pg_index form = index->rd_index;
        int matches = 0;
        for (int i = 0; i < form->indnkeyatts; i++)
            for (int j = 0; j < count; j++)
                matches += form->indkey.values[i] == attributes[j];
        is_unique |= form->indisunique && form->indisvalid && !form->indisexclusion &&
                     matches == form->indnkeyatts && !stored_tree(index, Anum_pg_index_indpred);
        index_close(index, AccessShareLock);
    }
    return is_unique;
}

/* Narrow indexes come first, since they make wider ones unique too. */
static int compare_indexes(const ListCell *left, const ListCell *right)
{
    const UniqueIndex *a = lfirst(left), *b = lfirst(right);
    int by_width = COMPARE(list_length(a->columns) + list_length(a->overlapping),
                           list_length(b->columns) + list_length(b->overlapping));
    return by_width ? by_width : strcmp(a->name, b->name);
}

/* An index on the day, month or year of a time needs its values that far apart. */
static bool spread_numbers(SchemaBuilder *builder, int index)
{
    static const double UNITS[] = {1, 60, 3600, 86400, 31 * 86400, 366 * 86400};
    Column *column = &builder->schema->columns[index];
    const NumberFormat *format = &builder->row->types[index].number;
    for (int i = 0; i < COUNT_OF(UNITS) && !fresh_values_fit(builder, index, true); i++)
        column->step = format->step_microseconds
                           ? ceil(UNITS[i] * 1e6 / (double)format->step_microseconds)
                           : format->steps_per_unit * pow(10, i);
    return fresh_values_fit(builder, index, true);
}

/* How many different values can be made up for the column. */
static uint64 capacity_of(SchemaBuilder *builder, int index)
{
    Column *column = &builder->schema->columns[index];
    if (column->parent != NONE || (column_is_modelled(column) && !column_is_plain(column)))
        return 0;
    if (!column->placeholder || builder->columns[index].must_differ)
        choose_placeholder(builder, index, true);
    if (builder->columns[index].must_differ && column->bounds.kind == FEATURE_NUMBER &&
        !spread_numbers(builder, index))
        return 0;
    return fresh_values(column, &builder->row->types[index]).capacity;
}

/* Days, flags, listed values and measurements in a key say something, and are not identifiers. */
static bool is_descriptive(const SchemaBuilder *builder, int index)
{
    const ColumnOptions *options = builder->columns[index].options;
    const NumberFormat *format = &builder->row->types[index].number;
    return builder->schema->columns[index].bounds.kind == FEATURE_PUBLIC_LABELS || options->min ||
           options->max ||
           (is_number(format) &&
            (format->step_microseconds || !format->whole || format->steps_per_unit > 1));
}

/* Whether the column ends its key as the number of a line, a visit or a version does. */
static bool is_position(const SchemaBuilder *builder, const UniqueIndex *index, int column)
{
    const char *name = builder->schema->columns[column].name;
    bool is_id = strlen(name) >= 2 && pg_strcasecmp(name + strlen(name) - 2, "id") == 0;
    return column == llast_int(index->columns) && !builder->columns[column].is_foreign_key &&
           is_number(&builder->row->types[column].number) && !is_id;
}

/* The column best placed to be different in every row by itself, or NONE. */
static int choose_carrier(SchemaBuilder *builder, const UniqueIndex *index)
{
    int best = NONE, best_score = -1;
    ListCell *cell;
    foreach(cell, index->columns) {
        int column = lfirst_int(cell);
        int score = 4 * (builder->schema->columns[column].transform == TRANSFORM_KEY) +
                    2 * !is_descriptive(builder, column) + !builder->columns[column].is_foreign_key;
        /* There are fewer dates than that, but more than any table has days. */
        uint64 needed = is_calendar(&builder->row->types[column].number) ? 1000000 : LARGE_CAPACITY;
        if (score > best_score && capacity_of(builder, column) >= needed) {
            best = column;
            best_score = score;
        }
    }
    return best;
}

/* range(a, b): the starts lie two lengths apart, and each end one length after its start. */
static int space_out_ranges(SchemaBuilder *builder, const UniqueIndex *index, Node *range)
{
    List *ends = IsA(range, FuncExpr) ? castNode(FuncExpr, range)->args : NIL;
    int first = list_length(ends) >= 2 ? column_under_casts(linitial(ends)) : NONE;
    int last = first != NONE ? column_under_casts(lsecond(ends)) : NONE;
    if (last == NONE || last == first)
        return NONE;
    Column *start = &builder->schema->columns[first], *end = &builder->schema->columns[last];
    const NumberFormat *format = &builder->row->types[first].number;
    double ratio = number_ratio(format, &builder->row->types[last].number);
    if (start->transform != TRANSFORM_NUMBER || end->transform != TRANSFORM_NUMBER || ratio == 0)
        return NONE;

    bool counts_seconds = is_calendar(format) && format->type != DATEOID;
    double length = format->steps_per_unit * (counts_seconds ? 1800 : 1);
    start->step = 2 * length;
    end->step = length * ratio;
    start->bounds.nullable = end->bounds.nullable = false;
    set_transform(end, TRANSFORM_GAP, psprintf("constraint \"%s\" forbids overlaps", index->name));
    add_input(end, first);
    add_number(end, false);
    return first;
}

static int carrier_against_overlaps(SchemaBuilder *builder, UniqueIndex *index)
{
    ListCell *cell;
    foreach(cell, index->overlapping) {
        Node *tree = ((Expression *)lfirst(cell))->tree;
        int column = column_under_casts(tree);
        if (column != NONE && builder->columns[column].is_generated)
            column = space_out_ranges(builder, index, builder->columns[column].computed->tree);
        else if (column == NONE)
            column = space_out_ranges(builder, index, tree);
        if (column != NONE && capacity_of(builder, column) > 0) {
            index->columns = list_append_unique_int(index->columns, column);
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
        if (schema->columns[i].parent == parent && !list_member_int(index->columns, i))
            return false;
    return parent != NONE;
}

/* With no carrier, all columns count together, as the digits of a number do. */
static bool takes_part(SchemaBuilder *builder, const UniqueIndex *index, int column, int carrier)
{
    const Column *own = &builder->schema->columns[column];
    if (own->parent != NONE)
        return (carrier == NONE || builder->schema->columns[carrier].transform != TRANSFORM_KEY) &&
               holds_whole_reference(builder->schema, index, column);
    if (carrier != NONE)
        return column == carrier;
    /* UNIQUE (kind) WHERE is_default is better met by few defaults than by cycling the kinds. */
    if (index->predicate && own->bounds.exhaustive)
        return false;
    return capacity_of(builder, column) > 0;
}

static char *exemption_of(const Schema *schema, const UniqueIndex *index)
{
    StringInfo sql = makeStringInfo();
    if (index->predicate)
        appendStringInfo(sql, "(%s) IS NOT TRUE", index->predicate);
    ListCell *cell;
    foreach(cell, index->nulls_differ ? index->columns : NIL) {
        const Column *column = &schema->columns[lfirst_int(cell)];
        if (column->bounds.nullable)
            appendStringInfo(sql, "%s%s IS NULL", sql->len ? " OR " : "",
                             quote_identifier(column->name));
    }
    return sql->len ? sql->data : NULL;
}

static void treat_index(SchemaBuilder *builder, UniqueIndex *index, UniqueKey *key)
{
    int carrier = choose_carrier(builder, index);
    if (carrier == NONE)
        carrier = carrier_against_overlaps(builder, index);
    *key = (UniqueKey){index->name, ALLOCATE(int, list_length(index->columns))};
    ListCell *cell;
    foreach(cell, index->columns) {
        Column *column = &builder->schema->columns[lfirst_int(cell)];
        if (takes_part(builder, index, lfirst_int(cell), carrier))
            key->columns[key->column_count++] = lfirst_int(cell);
        else if (carrier != NONE && is_position(builder, index, lfirst_int(cell)))
            column->advice =
                psprintf("To keep the rows of one %s together, name it in option \"unit\".",
                         quote_identifier(builder->schema->columns[carrier].name));
        else if (column_is_plain(column) && !is_descriptive(builder, lfirst_int(cell)))
            set_transform(column, TRANSFORM_PLACEHOLDER,
                          psprintf("it is part of \"%s\"", index->name));
    }
    for (int i = 0; i < key->column_count; i++) {
        Column *column = &builder->schema->columns[key->columns[i]];
        column->bounds.nullable &= index->nulls_differ;
        if (column->parent == NONE && column->transform != TRANSFORM_KEY)
            set_transform(column, TRANSFORM_KEY, psprintf("\"%s\" makes it unique", index->name));
    }
    key->exemption = exemption_of(builder->schema, index);
}

/* The cascade keeps a key with a supplied column, unless it also forbids overlaps. */
static bool is_left_to_cascade(const SchemaBuilder *builder, UniqueIndex *index)
{
    int width = list_length(index->columns);
    ListCell *cell;
    foreach(cell, index->columns)
        if (builder->columns[lfirst_int(cell)].options->supplied)
            index->columns = foreach_delete_current(index->columns, cell);
    return list_length(index->columns) < width && !index->overlapping;
}

/* A materialized view can have indexes of its own, beside those of its table. */
static List *read_indexes(SchemaBuilder *builder)
{
    List *indexes = NIL;
    ListCell *cell, *oid;
    foreach(cell, builder->tables) {
        const BaseTable *table = lfirst(cell);
        foreach(oid, table->is_sole ? RelationGetIndexList(table->relation) : NIL) {
            Relation relation = index_open(lfirst_oid(oid), AccessShareLock);
            bool is_key = relation->rd_index->indisunique || relation->rd_index->indisexclusion;
            UniqueIndex *index = is_key ? read_index(builder, table, relation) : NULL;
            if (index && !is_left_to_cascade(builder, index))
                indexes = lappend(indexes, index);
            index_close(relation, AccessShareLock);
        }
    }
    for (int i = 0; i < builder->schema->column_count; i++) {
        UniqueIndex index = {"a key that spans tables", list_make1_int(i), .nulls_differ = true};
        if (builder->columns[i].options->unique)
            indexes = lappend(indexes, duplicate(&index, 1, sizeof index));
    }
    return indexes;
}

void treat_unique_keys(SchemaBuilder *builder)
{
    List *indexes = read_indexes(builder);
    ListCell *cell;
    list_sort(indexes, compare_indexes);
    builder->schema->keys = ALLOCATE(UniqueKey, list_length(indexes));
    foreach(cell, indexes)
        treat_index(builder, lfirst(cell), &builder->schema->keys[builder->schema->key_count++]);
}
