/*
 * The argument `given`. A condition on a column that is drawn goes to the sampler, which meets it
 * at no cost. One on a column that is worked out from others is met by drawing again.
 */
#include "pg/generate/maker.h"

#include "lib/qunique.h"
#include "utils/float.h"
#include "utils/numeric.h"

#include "base/common.h"

#define GIVEN_HINT                                                                                 \
    "Write it as {\"region\": [\"north\", \"east\"], \"age\": {\"min\": 30}, \"left_on\": null}."

typedef struct SpanEnd {
    bool is_set;
    double number; /* for types that are numbers */
    Datum value;   /* for the rest */
    const char *text;
} SpanEnd;

typedef struct Span {
    SpanEnd low, high;
    bool is_point;
    bool is_met; /* some value of the model has been found to equal the point */
} Span;

struct Wish {
    ColumnMaker *column;
    bool allows_null;
    bool allows_any_value;
    Span *spans;
    int span_count;
    int sorted_count; /* so many spans come first that are points, ascending and distinct */
    FmgrInfo *equality, *ordering;
};

void refuse_given(void)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the model has no rows that meet the conditions in \"given\""),
            errhint("A value that few real rows hold is not in the model. Try a wider condition."));
}

static _Noreturn void refuse_condition(const Wish *wish, const char *problem, const char *hint)
{
    fail(FAULT_INVALID_ARGUMENT, hint, "the condition on column \"%s\" in \"given\" %s",
         wish->column->column->name, problem);
}

static SpanEnd read_end(const Wish *wish, const JsonbValue *json)
{
    ColumnType *type = wish->column->type;
    NumberFormat format = type->number;
    if (!json || json->type == jbvNull)
        return (SpanEnd){0};
    if (json->type == jbvBinary)
        refuse_condition(wish, "is nested too deeply", GIVEN_HINT);
    /* A fraction is a fair limit for a whole number. */
    if (json->type == jbvNumeric && is_number(&format) && !format.step_microseconds) {
        format.type = NUMERICOID;
        return (SpanEnd){true, number_from_datum(&format, NumericGetDatum(json->val.numeric)),
                         .text = numeric_normalize(json->val.numeric)};
    }
    const char *text = json->type == jbvBool ? (json->val.boolean ? "true" : "false")
                       : json->type == jbvNumeric
                           ? numeric_normalize(json->val.numeric)
                           : pnstrdup(json->val.string.val, json->val.string.len);
    Datum value = parse_user_value(type, text, -1);
    return (SpanEnd){true, is_number(&format) ? number_from_datum(&format, value) : 0, value, text};
}

static Span read_range(const Wish *wish, JsonbContainer *object)
{
    JsonbValue *min = getKeyJsonValueFromContainer(object, "min", 3, NULL);
    JsonbValue *max = getKeyJsonValueFromContainer(object, "max", 3, NULL);
    if (JsonContainerSize(object) != (uint32)(min != NULL) + (max != NULL))
        refuse_condition(wish, "has a key other than \"min\" and \"max\"", GIVEN_HINT);
    return (Span){read_end(wish, min), read_end(wish, max)};
}

static void read_choice(Wish *wish, const JsonbValue *json)
{
    if (json->type == jbvNull) {
        wish->allows_null = true;
        return;
    }
    Span span = {.is_point =
                     json->type != jbvBinary || !JsonContainerIsObject(json->val.binary.data)};
    if (span.is_point)
        span.low = span.high = read_end(wish, json);
    else
        span = read_range(wish, json->val.binary.data);
    if (!span.low.is_set && !span.high.is_set)
        wish->allows_any_value = true;
    else if (!(span.is_point ? wish->equality : wish->ordering))
        refuse_condition(wish, "needs a comparison that its type lacks", GIVEN_HINT);
    else
        wish->spans[wish->span_count++] = span;
}

/* Points come before ranges. */
static int compare_spans(const void *left, const void *right, void *context)
{
    const Span *a = left, *b = right;
    const Wish *wish = context;
    if (!a->is_point || !b->is_point)
        return b->is_point - a->is_point;
    if (is_number(&wish->column->type->number))
        return float8_cmp_internal(a->low.number, b->low.number);
    return DatumGetInt32(FunctionCall2Coll(wish->ordering, wish->column->type->collation,
                                           a->low.value, b->low.value));
}

static void sort_points(Wish *wish)
{
    qsort_arg(wish->spans, wish->span_count, sizeof(Span), compare_spans, wish);
    int points = 0;
    while (points < wish->span_count && wish->spans[points].is_point)
        points++;
    wish->sorted_count = (int)qunique_arg(wish->spans, points, sizeof(Span), compare_spans, wish);
    memmove(wish->spans + wish->sorted_count, wish->spans + points,
            (wish->span_count - points) * sizeof(Span));
    wish->span_count -= points - wish->sorted_count;
}

static Wish *read_wish(ColumnMaker *column, const JsonbValue *json)
{
    bool is_list = json->type == jbvBinary && JsonContainerIsArray(json->val.binary.data);
    int count = is_list ? (int)JsonContainerSize(json->val.binary.data) : 1;
    Wish *wish = ALLOCATE(Wish, 1);
    *wish =
        (Wish){column, .spans = ALLOCATE(Span, count), .equality = equality_function(column->type),
               .ordering = ordering_function(column->type)};
    for (int i = 0; i < count; i++)
        read_choice(wish, is_list ? getIthJsonbValueFromContainer(json->val.binary.data, i) : json);
    if (wish->ordering)
        sort_points(wish);
    return wish;
}

/* An open end takes in the infinities, and the upper one NaN too, as PostgreSQL sorts them. */
static NumberRange range_of(const Span *span)
{
    return (NumberRange){span->low.is_set ? span->low.number : -INFINITY,
                         span->high.is_set ? span->high.number : NAN};
}

static bool span_holds(const Wish *wish, const Span *span, Datum value)
{
    Oid collation = wish->column->type->collation;
    if (span->is_point)
        return DatumGetBool(FunctionCall2Coll(wish->equality, collation, value, span->low.value));
    return (!span->low.is_set || DatumGetInt32(FunctionCall2Coll(wish->ordering, collation, value,
                                                                 span->low.value)) >= 0) &&
           (!span->high.is_set || DatumGetInt32(FunctionCall2Coll(wish->ordering, collation, value,
                                                                  span->high.value)) <= 0);
}

bool wish_allows(const Wish *wish, Datum value, bool is_null)
{
    if (is_null || wish->allows_any_value)
        return is_null ? wish->allows_null : true;
    const NumberFormat *format = &wish->column->type->number;
    double number = is_number(format) ? number_from_datum(format, value) : 0;
    Span *point = bsearch_arg(&(Span){{true, number, value}, .is_point = true}, wish->spans,
                              wish->sorted_count, sizeof(Span), compare_spans, (void *)wish);
    if (point)
        return point->is_met = true;
    for (Span *span = wish->spans + wish->sorted_count; span < wish->spans + wish->span_count;
         span++) {
        NumberRange range = range_of(span);
        if (is_number(format) ? float8_ge(number, range.low) && float8_le(number, range.high)
                              : span_holds(wish, span, value))
            return span->is_met = true;
    }
    return false;
}

static void add_condition(RowMaker *maker, Condition condition)
{
    REALLOCATE(maker->conditions, maker->condition_count + 1);
    maker->conditions[maker->condition_count++] = condition;
    for (int i = 0; i < maker->model->schema.column_count; i++)
        maker->columns[i].is_given |= maker->columns[i].column->feature == condition.feature;
}

static bool allows_label(const Wish *wish, const char *label)
{
    ColumnMaker *column = wish->column;
    if (column->column->treatment == TREATMENT_ONE_HOT)
        return wish_allows(
            wish, strcmp(label, column->column->name) == 0 ? column->one : column->zero, false);
    if (!column_is_modelled(column->column))
        return wish->allows_any_value || wish->span_count > 0;
    return wish_allows(wish, parse_value(column->type, label), false);
}

/* For a feature that holds the column's own value, or tells whether it is NULL. */
static Condition condition_on(const RowMaker *maker, const Wish *wish, int feature)
{
    Condition condition = {feature, wish->allows_null, wish->allows_any_value,
                           .ranges = ALLOCATE(NumberRange, wish->span_count + 1)};
    for (int i = 0; i < wish->span_count; i++)
        condition.ranges[condition.range_count++] = range_of(&wish->spans[i]);
    if (wish->allows_any_value)
        condition.ranges[condition.range_count++] = range_of(&(Span){0});

    List *labels = NIL;
    FOR_EACH_BIN(bin, &maker->model->domains[feature])
    {
        check_cancel();
        if (bin->kind == BIN_LABEL && allows_label(wish, bin->label))
            labels = lappend(labels, bin->label);
    }
    condition.labels = ALLOCATE(char *, list_length(labels));
    ListCell *label;
    foreach(label, labels)
        condition.labels[condition.label_count++] = lfirst(label);
    return condition;
}

/* From the least to the greatest number that the feature can take; empty if it takes none. */
static NumberRange extent_of(const RowMaker *maker, int feature)
{
    NumberRange extent = {INFINITY, -INFINITY};
    if (feature != NONE)
        FOR_EACH_BIN(bin, &maker->model->domains[feature])
    if (bin->kind == BIN_NUMBERS)
        extent = (NumberRange){fmin(extent.low, isnan(bin->low) ? -INFINITY : bin->low),
                               fmax(extent.high, isnan(bin->high) ? INFINITY : bin->high)};
    return extent;
}

/* Rules out the anchors from which no gap reaches the range, so that few draws are wasted. */
static void narrow_anchor(RowMaker *maker, const ColumnMaker *column, NumberRange range)
{
    const Column *stored = column->column;
    NumberRange gaps = extent_of(maker, stored->feature),
                lone = extent_of(maker, stored->lone_feature);
    if (lone.low <= lone.high || !isfinite(gaps.low) || !isfinite(gaps.high))
        return;
    if (stored->precedes)
        gaps = (NumberRange){-gaps.high, -gaps.low};
    double slack = column->gap.whole ? 1 : 1e-6;
    range = (NumberRange){(range.low - gaps.high - slack) / column->gap.ratio,
                          (range.high - gaps.low + slack) / column->gap.ratio};
    const ColumnMaker *anchor = &maker->columns[stored->anchor];
    if (anchor->column->treatment == TREATMENT_GAP)
        narrow_anchor(maker, anchor, range);
    else if (anchor->column->treatment == TREATMENT_NUMBER)
        add_condition(maker,
                      (Condition){anchor->column->feature,
                                  .ranges = duplicate(&range, 1, sizeof range), .range_count = 1});
}

/* Gives the sampler as much as follows from the wish: a rule sees to the rest. */
static void narrow_gap(RowMaker *maker, const Wish *wish)
{
    const Column *stored = wish->column->column;
    NumberRange lone = extent_of(maker, stored->lone_feature), hull = {INFINITY, -INFINITY};
    Wish presence = {wish->column, wish->allows_null,
                     wish->allows_any_value || wish->span_count > 0};
    if (stored->feature != NONE && (lone.low > lone.high || !presence.allows_any_value))
        add_condition(maker, condition_on(maker, &presence, stored->feature));
    if (wish->allows_null || wish->allows_any_value || wish->span_count == 0)
        return;
    for (int i = 0; i < wish->span_count; i++) {
        NumberRange range = range_of(&wish->spans[i]);
        hull.low = fmin(hull.low, range.low);
        hull.high = fmax(hull.high, isnan(range.high) ? INFINITY : range.high);
    }
    narrow_anchor(maker, wish->column, hull);
}

static void narrow_parent(RowMaker *maker, const Wish *wish)
{
    ParentRows *rows = &maker->parents[wish->column->column->parent];
    int64 *listed = ALLOCATE(int64, rows->count);
    uint64 count = 0;
    for (uint64 i = 0; i < rows->count; i++) {
        check_cancel();
        int64 row = rows->listed ? rows->listed[i] : (int64)i;
        if (wish_allows(wish, parent_key(maker, wish->column, row), false))
            listed[count++] = row;
    }
    *rows = (ParentRows){count, listed};
    if (count == 0 && !wish->allows_null)
        refuse_given();
}

static bool draws_number(const Domain *domain, double number)
{
    FOR_EACH_BIN(bin, domain)
    {
        Bin part = *bin;
        if (bin->kind == BIN_NUMBERS && bin_restrict(&part, number, number) > 0)
            return true;
    }
    return false;
}

/* A slip in one value of a list would otherwise go unnoticed. Call it once all labels are judged.
 */
static void require_listed_values(const RowMaker *maker, const Wish *wish)
{
    const Column *stored = wish->column->column;
    const Domain *domain = stored->feature == NONE ? NULL : &maker->model->domains[stored->feature];
    for (const Span *span = wish->spans; span < wish->spans + wish->span_count; span++) {
        check_cancel();
        if (span->is_point && !span->is_met && !(domain && draws_number(domain, span->low.number)))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("the model has no rows in which column \"%s\" is \"%s\"", stored->name,
                           span->low.text),
                    errhint("Check its spelling and case in \"given\". A value that few real rows "
                            "hold is not in the model."));
    }
}

static void apply_wish(RowMaker *maker, const Wish *wish)
{
    ColumnMaker *column = wish->column;
    const Column *stored = column->column;
    column->is_given = true;
    if (!column_is_modelled(stored) && wish->span_count > 0 && !wish->allows_any_value) {
        if (!takes_parent_rows(column) || column->divisor > 0)
            refuse_condition(wish, "asks for values that are not learnt",
                             "Only null, or {} for any value, can be asked of such a column.");
        narrow_parent(maker, wish);
    }
    if (stored->treatment == TREATMENT_GAP)
        narrow_gap(maker, wish);
    else if (stored->treatment != TREATMENT_COMPUTED && stored->feature != NONE)
        add_condition(maker, condition_on(maker, wish, stored->feature));

    if ((column_is_plain(stored) || takes_parent_rows(column)) && !wish->allows_any_value)
        require_listed_values(maker, wish);
    if (!column_is_plain(stored) && stored->treatment != TREATMENT_ONE_HOT)
        add_rule(maker, (Rule){RULE_WISH, stored->name, .column = column, .wish = wish});
}

void apply_given(RowMaker *maker, Jsonb *given)
{
    if (!JB_ROOT_IS_OBJECT(given))
        fail(FAULT_INVALID_ARGUMENT, GIVEN_HINT, "\"given\" must be a JSON object");
    JsonbIterator *iterator = JsonbIteratorInit(&given->root);
    JsonbValue key, value;
    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        JsonbIteratorNext(&iterator, &value, true);
        int column =
            find_column(&maker->model->schema, pnstrdup(key.val.string.val, key.val.string.len));
        apply_wish(maker, read_wish(&maker->columns[column], &value));
    }
}
