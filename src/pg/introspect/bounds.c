#include "pg/introspect/bounds.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "base/common.h"
#include "pg/introspect/patterns.h"
#include "pg/types/enums.h"

/* An error, which a cast raises near the end of a type's range, counts as it would beyond it. */
static bool holds_at(SchemaBuilder *builder, int column, const Expression *check, bool is_lower,
                     double number)
{
    builder->row->values[column] = number_to_datum(&builder->row->types[column].number, number);
    builder->row->nulls[column] = false;
    Datum holds;
    bool is_null;
    if (!evaluate(builder->row, check, &holds, &is_null))
        return (number > 0) == is_lower;
    return is_null || DatumGetBool(holds);
}

/*
 * Finds by bisection where a comparison turns, so that PostgreSQL does all casting and rounding.
 * False if it holds nowhere in the range.
 */
static bool narrow_to_comparison(SchemaBuilder *builder, int column, const Expression *check,
                                 bool is_lower)
{
    Feature *bounds = &builder->schema->columns[column].bounds;
    double *edge = is_lower ? &bounds->min : &bounds->max;
    int64 outside = number_rank(*edge), inside = number_rank(is_lower ? bounds->max : bounds->min);
    if (holds_at(builder, column, check, is_lower, *edge))
        return true;
    for (;;) {
        int64 middle = (int64)(((__int128)outside + inside) / 2);
        if (middle == outside || middle == inside)
            break;
        *(holds_at(builder, column, check, is_lower, number_of_rank(middle)) ? &inside : &outside) =
            middle;
    }
    const NumberFormat *format = &builder->row->types[column].number;
    double found = number_from_datum(format, number_to_datum(format, number_of_rank(inside)));
    *edge = CLAMP(found, bounds->min, bounds->max) + 0.0; /* the sum turns -0 into 0 */
    return holds_at(builder, column, check, is_lower, *edge);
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
static bool is_list(const SchemaBuilder *builder, Node *tree, int column)
{
    if (is_orclause(tree)) {
        ListCell *arm;
        foreach(arm, castNode(BoolExpr, tree)->args)
            if (!is_list(builder, lfirst(arm), column))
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
    Oid own = builder->row->types[column].base, compared = exprType(operand(tree, side));
    return can_coerce_type(1, &own, &compared, COERCION_IMPLICIT);
}

static void name_option(void *place)
{
    errcontext("%s", (char *)place);
}

/* JSON does not tell 18 from 18.0, so an integer may be written either way. */
static Datum option_value(SchemaBuilder *builder, int column, const char *option, const char *text,
                          int32 typmod)
{
    ColumnType *type = &builder->row->types[column];
    ErrorContextCallback context = {
        error_context_stack, name_option,
        psprintf("option \"%s\" of column \"%s\"", option, builder->schema->columns[column].name)};
    error_context_stack = &context;
    if (type->base == INT2OID || type->base == INT4OID || type->base == INT8OID) {
        ColumnType numeric = column_type(NUMERICOID, -1, InvalidOid);
        text = numeric_normalize(DatumGetNumeric(parse_user_value(&numeric, text, -1)));
    }
    Datum value = parse_user_value(type, text, typmod);
    error_context_stack = context.previous;
    return value;
}

static double option_number(SchemaBuilder *builder, int column, const char *option,
                            const char *text)
{
    ColumnType *type = &builder->row->types[column];
    const char *name = builder->schema->columns[column].name;
    if (!is_number(&type->number))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" does not apply to column \"%s\"", option, name),
                errhint("It suits numbers, dates and times. Try \"categories\"."));
    double number =
        number_from_datum(&type->number, option_value(builder, column, option, text, -1));
    if (isnan(number))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" of column \"%s\" is NaN", option, name),
                errhint("Give a number."));
    return number;
}

static void narrow_to_options(SchemaBuilder *builder, int index)
{
    Column *column = &builder->schema->columns[index];
    Feature *bounds = &column->bounds;
    const ColumnOptions *options = builder->columns[index].options;
    if (options->min) {
        double min = option_number(builder, index, "min", options->min);
        bounds->min = fmax(bounds->min, bounds->whole ? ceil(min) : min);
    }
    if (options->max) {
        double max = option_number(builder, index, "max", options->max);
        bounds->max = fmin(bounds->max, bounds->whole ? floor(max) : max);
    }
    if (bounds->min > bounds->max)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("no value of column \"%s\" is in range", column->name),
                errhint("Check the options \"min\" and \"max\" against its constraints."));
}

static bool is_in_range(const Feature *bounds, const NumberFormat *format, Datum value)
{
    if (!is_number(format))
        return true;
    double number = number_from_datum(format, value);
    return (bounds->min <= format->min || !(number < bounds->min)) &&
           (bounds->max >= format->max || number <= bounds->max);
}

static bool is_allowed(SchemaBuilder *builder, int column, Datum value)
{
    return is_in_range(&builder->schema->columns[column].bounds,
                       &builder->row->types[column].number, value) &&
           passes_own_checks(builder, column, value);
}

static int compare_texts(const ListCell *a, const ListCell *b)
{
    return strcmp(lfirst(a), lfirst(b));
}

/* Those of the texts that are valid values of the column, each once, in their text form. */
static List *valid_labels(SchemaBuilder *builder, int column, List *texts)
{
    ColumnType *type = &builder->row->types[column];
    List *labels = NIL, *distinct = NIL;
    ListCell *cell;
    foreach(cell, texts) {
        Datum value;
        check_cancel();
        if (try_parse_value(type, lfirst(cell), &value) && is_allowed(builder, column, value))
            labels = lappend(labels, print_value(type, value));
    }
    list_sort(labels, compare_texts);
    foreach(cell, labels)
        if (!distinct || strcmp(llast(distinct), lfirst(cell)) != 0)
            distinct = lappend(distinct, lfirst(cell));
    return distinct;
}

static List *option_labels(SchemaBuilder *builder, int column)
{
    ColumnType *type = &builder->row->types[column];
    const char *name = builder->schema->columns[column].name;
    const TextList *categories = &builder->columns[column].options->categories;
    List *texts = NIL;
    for (int i = 0; i < categories->count; i++) {
        Datum value =
            option_value(builder, column, "categories", categories->items[i], type->base_typmod);
        texts = lappend(texts, print_value(type, value));
        if (strlen(llast(texts)) > MAX_LABEL_BYTES)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a category of column \"%s\" is longer than %d bytes", name,
                           MAX_LABEL_BYTES));
        if (!is_allowed(builder, column, value))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("category \"%s\" breaks a constraint of column \"%s\"",
                           categories->items[i], name),
                    errhint("Take it out of the option \"categories\"."));
    }
    return texts;
}

static void narrow_to_list(SchemaBuilder *builder, int index, List *texts, const char *reason)
{
    Column *column = &builder->schema->columns[index];
    if (list_length(texts) > MAX_PUBLIC_LABELS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("column \"%s\" has more than %d listed categories", column->name,
                       MAX_PUBLIC_LABELS));
    List *labels = valid_labels(builder, index, texts);
    if (!labels && !column->bounds.nullable)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" can hold no value", column->name),
                errhint("Check its type, constraints and options."));
    column->bounds = (Feature){FEATURE_PUBLIC_LABELS, column->bounds.nullable,
                               .labels = ALLOCATE(char *, list_length(labels)), .exhaustive = true};
    ListCell *cell;
    foreach(cell, labels)
        column->bounds.labels[column->bounds.label_count++] = lfirst(cell);
    foreach(cell, builder->columns[index].own_checks)
        builder->schema->checks[lfirst_int(cell)].in_bounds = true;
    set_transform(column, labels ? TRANSFORM_CATEGORY : TRANSFORM_NULL, reason);
}

/* Returns the constants of a check that lists the column's values, if there is one. */
static List *narrow_to_checks(SchemaBuilder *builder, int index)
{
    Column *column = &builder->schema->columns[index];
    List *listed = NIL;
    ListCell *cell;
    foreach(cell, builder->columns[index].own_checks) {
        const Expression *check = builder_check(builder, lfirst_int(cell));
        builder->row->nulls[index] = true;
        column->bounds.nullable &= check_holds(builder->row, check);

        Node *tree = without_null_guards(check->tree);
        int side = comparison_sign(tree) ? side_of_column(tree, index) : NONE;
        if (side != NONE && column->bounds.kind == FEATURE_NUMBER) {
            bool is_lower = (comparison_sign(tree) > 0) == (side == 0);
            /* A cast to a narrower type may fail at the far end. */
            bool is_cast = !IsA(operand(tree, side), Var) && !IsA(operand(tree, side), RelabelType);
            builder->schema->checks[lfirst_int(cell)].in_bounds =
                narrow_to_comparison(builder, index, check, is_lower) && !is_cast;
        } else if (is_list(builder, tree, index)) {
            listed = list_concat(listed, constants_in(tree));
        }
    }
    return listed;
}

static void narrow_column(SchemaBuilder *builder, int index)
{
    Column *column = &builder->schema->columns[index];
    const ColumnOptions *options = builder->columns[index].options;
    const ColumnType *type = &builder->row->types[index];
    List *listed = narrow_to_checks(builder, index);
    narrow_to_options(builder, index);
    if (builder->columns[index].is_generated)
        return;

    if (options->has_categories && !options->public_categories) {
        narrow_to_list(builder, index, option_labels(builder, index),
                       "the option \"categories\" lists its values");
        column->advice = "Rows with any other value, even in another letter case, are shared out "
                         "among the listed ones.";
    } else if (type->base == BOOLOID || type_is_enum(type->base)) {
        narrow_to_list(builder, index,
                       type->base == BOOLOID ? list_make2("f", "t") : enum_labels(type->base),
                       "its type lists its values");
    } else if (listed) {
        narrow_to_list(builder, index, listed, "a check lists its values");
    } else if (options->public_categories) {
        column->bounds.kind = FEATURE_PUBLIC_LABELS;
        column->assumed_public = true;
        set_transform(column, TRANSFORM_CATEGORY, "its set of values is declared public");
    } else if (column->bounds.min > type->number.min || column->bounds.max < type->number.max) {
        column->reason = "its range is learnt privately, within the stated bounds";
    }
}

void narrow_bounds(SchemaBuilder *builder)
{
    for (int i = 0; i < builder->schema->column_count; i++)
        narrow_column(builder, i);
}
