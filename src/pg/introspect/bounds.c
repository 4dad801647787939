/* What is known for free about one column's values: NULL or not, a range, or a list. */
#include "pg/introspect/draft.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "base/common.h"

/* An error, which a cast raises near the end of a type's range, counts as it would beyond it. */
static bool holds_at(Draft *draft, int column, const Expression *check, bool is_lower,
                     double number)
{
    draft->row->values[column] = number_to_datum(&draft->row->types[column].number, number);
    draft->row->nulls[column] = false;
    Datum holds;
    bool is_null;
    if (!evaluate(draft->row, check, &holds, &is_null))
        return (number > 0) == is_lower;
    return is_null || DatumGetBool(holds);
}

/*
 * Finds by bisection where a comparison turns, so that PostgreSQL does all casting and rounding.
 * False if it holds nowhere in the range.
 */
static bool narrow_to_comparison(Draft *draft, int column, const Expression *check, bool is_lower)
{
    Feature *bounds = &draft->schema->columns[column].bounds;
    double *edge = is_lower ? &bounds->min : &bounds->max;
    int64 outside = number_rank(*edge), inside = number_rank(is_lower ? bounds->max : bounds->min);
    if (holds_at(draft, column, check, is_lower, *edge))
        return true;
    for (;;) {
        int64 middle = (int64)(((__int128)outside + inside) / 2);
        if (middle == outside || middle == inside)
            break;
        *(holds_at(draft, column, check, is_lower, number_of_rank(middle)) ? &inside : &outside) =
            middle;
    }
    const NumberFormat *format = &draft->row->types[column].number;
    double found = number_from_datum(format, number_to_datum(format, number_of_rank(inside)));
    *edge = CLAMP(found, bounds->min, bounds->max) + 0.0; /* the sum turns -0 into 0 */
    return holds_at(draft, column, check, is_lower, *edge);
}

/* The side on which the column stands against something constant, or NONE. */
static int side_of_column(Node *tree, int column)
{
    for (int side = 0; side < 2; side++)
        if (column_under_casts(operand(tree, side)) == column &&
            !contain_var_clause(operand(tree, 1 - side)))
            return side;
    return NONE;
}

/* column = constant, column IN (...), or several of them joined by OR. */
static bool is_list(const Draft *draft, Node *tree, int column)
{
    if (is_orclause(tree)) {
        ListCell *arm;
        foreach(arm, castNode(BoolExpr, tree)->args)
            if (!is_list(draft, lfirst(arm), column))
                return false;
        return true;
    }
    if (IsA(tree, NullTest))
        return castNode(NullTest, tree)->nulltesttype == IS_NULL &&
               column_under_casts((Node *)castNode(NullTest, tree)->arg) == column;
    const char *name = operator_name(tree);
    int side =
        strcmp(name, "=") == 0 || strcmp(name, "= ANY") == 0 ? side_of_column(tree, column) : NONE;
    if (side == NONE || !IsA(operand(tree, 1 - side), Const))
        return false;
    Oid own = draft->row->types[column].base, compared = exprType(operand(tree, side));
    return can_coerce_type(1, &own, &compared, COERCION_IMPLICIT);
}

static double option_number(Draft *draft, int column, const char *option, const char *text)
{
    ColumnType *type = &draft->row->types[column];
    const char *name = draft->schema->columns[column].name;
    if (!is_number(&type->number))
        fail(FAULT_INVALID_ARGUMENT, "It suits numbers, dates and times. Try \"categories\".",
             "option \"%s\" does not apply to column \"%s\"", option, name);
    double number = number_from_datum(&type->number, parse_user_value(type, text, -1));
    if (isnan(number))
        fail(FAULT_INVALID_ARGUMENT, "Give a number.", "option \"%s\" of column \"%s\" is NaN",
             option, name);
    return number;
}

static void narrow_to_options(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    Feature *bounds = &column->bounds;
    const ColumnOptions *options = draft->columns[index].options;
    if (options->min) {
        double min = option_number(draft, index, "min", options->min);
        bounds->min = fmax(bounds->min, bounds->whole ? ceil(min) : min);
    }
    if (options->max) {
        double max = option_number(draft, index, "max", options->max);
        bounds->max = fmin(bounds->max, bounds->whole ? floor(max) : max);
    }
    if (bounds->min > bounds->max)
        fail(FAULT_INVALID_ARGUMENT,
             "Check the options \"min\" and \"max\" against its constraints.",
             "no value of column \"%s\" is in range", column->name);
}

static bool is_in_range(const Feature *bounds, const NumberFormat *format, Datum value)
{
    if (!is_number(format))
        return true;
    double number = number_from_datum(format, value);
    return (bounds->min <= format->min || !(number < bounds->min)) &&
           (bounds->max >= format->max || number <= bounds->max);
}

static bool is_allowed(Draft *draft, int column, Datum value)
{
    return is_in_range(&draft->schema->columns[column].bounds, &draft->row->types[column].number,
                       value) &&
           passes_own_checks(draft, column, value);
}

static int compare_texts(const ListCell *a, const ListCell *b)
{
    return strcmp(lfirst(a), lfirst(b));
}

/* Those of the texts that are valid values of the column, each once, in their text form. */
static List *valid_labels(Draft *draft, int column, List *texts)
{
    ColumnType *type = &draft->row->types[column];
    List *labels = NIL, *distinct = NIL;
    ListCell *cell;
    foreach(cell, texts) {
        Datum value;
        check_cancel();
        if (try_parse_value(type, lfirst(cell), &value) && is_allowed(draft, column, value))
            labels = lappend(labels, print_value(type, value));
    }
    list_sort(labels, compare_texts);
    foreach(cell, labels)
        if (!distinct || strcmp(llast(distinct), lfirst(cell)) != 0)
            distinct = lappend(distinct, lfirst(cell));
    return distinct;
}

static List *option_labels(Draft *draft, int column)
{
    ColumnType *type = &draft->row->types[column];
    const char *name = draft->schema->columns[column].name;
    const TextList *categories = &draft->columns[column].options->categories;
    List *texts = NIL;
    for (int i = 0; i < categories->count; i++) {
        Datum value = parse_user_value(type, categories->items[i], type->base_typmod);
        texts = lappend(texts, print_value(type, value));
        if (strlen(llast(texts)) > MAX_LABEL_BYTES)
            fail(FAULT_LIMIT_EXCEEDED, NULL, "a category of column \"%s\" is longer than %d bytes",
                 name, MAX_LABEL_BYTES);
        if (!is_allowed(draft, column, value))
            fail(FAULT_INVALID_ARGUMENT, "Take it out of the option \"categories\".",
                 "category \"%s\" breaks a constraint of column \"%s\"", categories->items[i],
                 name);
    }
    return texts;
}

static List *enum_labels(Oid type)
{
    QueryResult result = catalog_read("SELECT enumlabel FROM pg_enum WHERE enumtypid = $1",
                                      ARGUMENTS(oid_argument(type)));
    List *labels = NIL;
    for (uint64 i = 0; i < result.count; i++)
        labels = lappend(labels, result_text(&result, i, 0));
    return labels;
}

static void narrow_to_list(Draft *draft, int index, List *texts, const char *reason)
{
    Column *column = &draft->schema->columns[index];
    if (list_length(texts) > MAX_PUBLIC_LABELS)
        fail(FAULT_LIMIT_EXCEEDED, NULL, "column \"%s\" has more than %d listed categories",
             column->name, MAX_PUBLIC_LABELS);
    List *labels = valid_labels(draft, index, texts);
    if (!labels && !column->bounds.nullable)
        fail(FAULT_INVALID_ARGUMENT, "Check its type, constraints and options.",
             "column \"%s\" can hold no value", column->name);
    column->bounds = (Feature){FEATURE_PUBLIC_LABELS, column->bounds.nullable,
                               .labels = ALLOCATE(char *, list_length(labels)), .exhaustive = true};
    ListCell *cell;
    foreach(cell, labels)
        column->bounds.labels[column->bounds.label_count++] = lfirst(cell);
    foreach(cell, draft->columns[index].own_checks)
        draft->schema->checks[lfirst_int(cell)].in_bounds = true;
    treat(column, labels ? TREATMENT_CATEGORY : TREATMENT_NULL, reason);
}

/* Returns the constants of a check that lists the column's values, if there is one. */
static List *narrow_to_checks(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    List *listed = NIL;
    ListCell *cell;
    foreach(cell, draft->columns[index].own_checks) {
        const Expression *check = draft_check(draft, lfirst_int(cell));
        draft->row->nulls[index] = true;
        column->bounds.nullable &= check_holds(draft->row, check);

        Node *tree = without_null_guards(check->tree);
        int side = comparison_sign(tree) ? side_of_column(tree, index) : NONE;
        if (side != NONE && column->bounds.kind == FEATURE_NUMBER) {
            bool is_lower = (comparison_sign(tree) > 0) == (side == 0);
            /* A cast to a narrower type may fail at the far end. */
            bool is_cast = !IsA(operand(tree, side), Var) && !IsA(operand(tree, side), RelabelType);
            draft->schema->checks[lfirst_int(cell)].in_bounds =
                narrow_to_comparison(draft, index, check, is_lower) && !is_cast;
        } else if (is_list(draft, tree, index)) {
            listed = list_concat(listed, constants_in(tree));
        }
    }
    return listed;
}

static void narrow_column(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    const ColumnOptions *options = draft->columns[index].options;
    const ColumnType *type = &draft->row->types[index];
    List *listed = narrow_to_checks(draft, index);
    narrow_to_options(draft, index);
    if (draft->columns[index].is_generated)
        return;

    if (options->has_categories && !options->public_categories) {
        narrow_to_list(draft, index, option_labels(draft, index),
                       "the option \"categories\" lists its values");
    } else if (type->base == BOOLOID || type_is_enum(type->base)) {
        narrow_to_list(draft, index,
                       type->base == BOOLOID ? list_make2("f", "t") : enum_labels(type->base),
                       "its type lists its values");
    } else if (listed) {
        narrow_to_list(draft, index, listed, "a check lists its values");
    } else if (options->public_categories) {
        column->bounds.kind = FEATURE_PUBLIC_LABELS;
        column->assumed_public = true;
        treat(column, TREATMENT_CATEGORY, "its set of values is declared public");
    } else if (column->bounds.min > type->number.min || column->bounds.max < type->number.max) {
        column->reason = "its range is learnt privately, within the stated bounds";
    }
}

void narrow_bounds(Draft *draft)
{
    for (int i = 0; i < draft->schema->column_count; i++)
        narrow_column(draft, i);
}
