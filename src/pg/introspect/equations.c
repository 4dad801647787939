#include "pg/introspect/equations.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"

#include "base/common.h"
#include "pg/introspect/patterns.h"

static bool depends_on(const SchemaBuilder *builder, int column, int other)
{
    const Expression *computed = builder->columns[column].computed;
    const Column *stored = &builder->schema->columns[column];
    for (int i = -1; computed && (i = bms_next_member(computed->columns, i)) >= 0;)
        if (depends_on(builder, i, other))
            return true;
    return column == other ||
           (stored->input_count > 0 && depends_on(builder, stored->inputs[0], other));
}

static bool may_compute(const SchemaBuilder *builder, int index, Node *equation)
{
    const Column *column = &builder->schema->columns[index];
    int mentions = 0;
    ListCell *cell;
    foreach(cell, pull_var_clause(equation, 0))
        mentions += depends_on(builder, lfirst_node(Var, cell)->varattno - 1, index);
    return mentions == 1 && column->bounds.kind != FEATURE_PUBLIC_LABELS && column_is_plain(column);
}

static bool compute_as(SchemaBuilder *builder, int index, char *sql, const char *name)
{
    const ColumnType *type = &builder->row->types[index];
    Node *tree =
        cast_expression(parse_expression(builder->row, sql), type->base, type->base_typmod);
    builder->columns[index].computed = tree ? compile_expression(builder->row, tree) : NULL;
    if (!builder->columns[index].computed)
        return false;
    Column *column = &builder->schema->columns[index];
    set_transform(column, TRANSFORM_COMPUTED, psprintf("check \"%s\" fixes its value", name));
    add_text(column, sql);

    return true;
}

static bool is_numeric_sum(Node *tree)
{
    const char *name = operator_name(tree);
    return (strcmp(name, "+") == 0 || strcmp(name, "-") == 0) &&
           TypeCategory(exprType(operand(tree, 0))) == TYPCATEGORY_NUMERIC &&
           TypeCategory(exprType(operand(tree, 1))) == TYPCATEGORY_NUMERIC;
}

/* Solves `side = sql` for a column at most `depth` sums or differences deep, the last first. */
static bool solve(SchemaBuilder *builder, int check, Node *equation, Node *side, char *sql,
                  int depth)
{
    int column = column_under_casts(side);
    if (column != NONE)
        return may_compute(builder, column, equation) &&
               compute_as(builder, column, sql, builder->schema->checks[check].name);
    if (depth == 0 || !is_numeric_sum(side))
        return false;
    char *left = row_sql(builder, operand(side, 0)), *right = row_sql(builder, operand(side, 1));
    bool adds = strcmp(operator_name(side), "+") == 0;
    return solve(builder, check, equation, operand(side, 1),
                 psprintf("(%s - %s)", adds ? sql : left, adds ? left : sql), depth - 1) ||
           solve(builder, check, equation, operand(side, 0),
                 psprintf("(%s %c %s)", sql, adds ? '-' : '+', right), depth - 1);
}

void treat_equations(SchemaBuilder *builder)
{
    static const int DEPTHS[] = {0, 16};
    for (int check = 0; check < builder->schema->check_count; check++) {
        Node *tree = without_null_guards(builder_check(builder, check)->tree);
        if (strcmp(operator_name(tree), "=") != 0 || bms_num_members(columns_in(tree)) < 2)
            continue;
        bool solved = false;
        for (int i = 0; i < COUNT_OF(DEPTHS); i++)
            for (int side = 0; side < 2 && !solved; side++)
                solved = solve(builder, check, tree, operand(tree, side),
                               row_sql(builder, operand(tree, 1 - side)), DEPTHS[i]);
    }
}

typedef struct OrderedPair {
    int lower, upper;
    bool is_plain; /* compared as they are, with no constant added */
    const char *name;
} OrderedPair;

/* The column in `column`, `column + constant` or `column - constant`; or NONE. */
static int shifted_column(Node *tree)
{
    const char *name = operator_name(tree);
    bool adds = strcmp(name, "+") == 0;
    if ((adds || strcmp(name, "-") == 0) && !contain_var_clause(operand(tree, 1)))
        return shifted_column(operand(tree, 0));
    if (adds && !contain_var_clause(operand(tree, 0)))
        return shifted_column(operand(tree, 1));
    return column_under_casts(tree);
}

static OrderedPair read_pair(const SchemaBuilder *builder, Node *tree)
{
    OrderedPair pair = {NONE, NONE};
    if (!comparison_sign(tree))
        return pair;
    int lower_side = comparison_sign(tree) > 0;
    Node *lower = operand(tree, lower_side), *upper = operand(tree, 1 - lower_side);
    Node *difference = contain_var_clause(lower) ? contain_var_clause(upper) ? NULL : lower : upper;
    if (difference && strcmp(operator_name(difference), "-") == 0)
        return (OrderedPair){shifted_column(operand(difference, 1)),
                             shifted_column(operand(difference, 0))};

    pair = (OrderedPair){shifted_column(lower), shifted_column(upper)};
    pair.is_plain = pair.lower != NONE && pair.upper != NONE && column_under_casts(lower) != NONE &&
                    column_under_casts(upper) != NONE &&
                    builder->row->types[pair.lower].base == exprType(lower) &&
                    builder->row->types[pair.upper].base == exprType(upper) &&
                    exprType(lower) == exprType(upper);
    return pair;
}

static bool may_measure_from(const SchemaBuilder *builder, int column, int anchor)
{
    TransformKind transform = builder->schema->columns[anchor].transform;
    const NumberFormat *format = &builder->row->types[anchor].number;
    bool is_read = !builder->columns[anchor].options->skip && !builder->columns[anchor].is_unit;
    return builder->schema->columns[column].transform == TRANSFORM_NUMBER && is_read &&
           (transform == TRANSFORM_NUMBER || transform == TRANSFORM_GAP ||
            (transform == TRANSFORM_KEY && is_calendar(format))) &&
           number_ratio(format, &builder->row->types[column].number) > 0 &&
           !depends_on(builder, anchor, column);
}

/* The anchor is the lower column, unless only the upper one is sure to be there. */
static void link_pair(SchemaBuilder *builder, const OrderedPair *pair)
{
    Column *columns = builder->schema->columns;
    bool may_follow = may_measure_from(builder, pair->upper, pair->lower);
    bool may_precede = may_measure_from(builder, pair->lower, pair->upper);
    if (!may_follow && !may_precede)
        return;
    bool precedes = may_precede && (!may_follow || (columns[pair->lower].bounds.nullable &&
                                                    !columns[pair->upper].bounds.nullable));
    int index = precedes ? pair->lower : pair->upper;
    Column *column = &columns[index];
    int anchor = precedes ? pair->upper : pair->lower;
    builder->columns[index].gap_is_plain = pair->is_plain;
    set_transform(
        column, TRANSFORM_GAP,
        psprintf("check \"%s\" ties it to %s", pair->name, quote_identifier(columns[anchor].name)));
    add_input(column, anchor);
    add_number(column, precedes);
}

/* Of a < b, b < c and a < c, the last is best left to follow from the others. */
static bool has_column_between(const OrderedPair *pairs, int count, const OrderedPair *pair)
{
    for (int i = 0; i < count; i++)
        for (int j = 0; pairs[i].is_plain && pairs[i].lower == pair->lower && j < count; j++)
            if (pairs[j].is_plain && pairs[j].lower == pairs[i].upper &&
                pairs[j].upper == pair->upper)
                return true;
    return false;
}

void treat_ordered_pairs(SchemaBuilder *builder)
{
    OrderedPair *pairs = ALLOCATE(OrderedPair, builder->schema->check_count);
    int count = 0;
    for (int check = 0; check < builder->schema->check_count; check++) {
        OrderedPair pair =
            read_pair(builder, without_null_guards(builder_check(builder, check)->tree));
        pair.name = builder->schema->checks[check].name;
        if (pair.lower != NONE && pair.upper != NONE)
            pairs[count++] = pair;
    }
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count; i++) {
            check_cancel();
            if (pass == 1 || (pairs[i].is_plain && !has_column_between(pairs, count, &pairs[i])))
                link_pair(builder, &pairs[i]);
        }
    }
}
