#include "pg/transforms/filter.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/float.h"

#include "base/common.h"
#include "pg/transforms/bins.h"

Filter *new_filter(ColumnDecoder *column, int span_count)
{
    Filter filter = {column, .spans = ALLOCATE(Span, span_count),
                     .equality = equality_function(column->type),
                     .ordering = ordering_function(column->type)};
    return duplicate(&filter, 1, sizeof filter);
}

Filter *range_filter(ColumnDecoder *column, NumberRange range)
{
    Filter *filter = new_filter(column, 1);
    filter->spans[filter->span_count++] = (Span){{true, range.low}, {true, range.high}};
    return filter;
}

NumberRange span_range(const Span *span)
{
    return (NumberRange){span->low.is_set ? span->low.number : -INFINITY,
                         span->high.is_set ? span->high.number : NAN};
}

NumberRange filter_hull(const Filter *filter)
{
    if (filter->allows_any_value)
        return (NumberRange){-INFINITY, INFINITY};
    NumberRange hull = {INFINITY, -INFINITY};
    for (int i = 0; i < filter->span_count; i++) {
        NumberRange range = span_range(&filter->spans[i]);
        hull.low = fmin(hull.low, range.low);
        hull.high = fmax(hull.high, isnan(range.high) ? INFINITY : range.high);
    }
    return hull;
}

/* Points come before ranges. */
static int compare_spans(const void *left, const void *right, void *context)
{
    const Span *a = left, *b = right;
    const Filter *filter = context;
    if (!a->is_point || !b->is_point)
        return b->is_point - a->is_point;
    if (is_number(&filter->column->type->number))
        return float8_cmp_internal(a->low.number, b->low.number);
    return DatumGetInt32(FunctionCall2Coll(filter->ordering, filter->column->type->collation,
                                           a->low.value, b->low.value));
}

void sort_points(Filter *filter)
{
    if (!filter->ordering)
        return;
    qsort_arg(filter->spans, filter->span_count, sizeof(Span), compare_spans, filter);
    int points = 0;
    while (points < filter->span_count && filter->spans[points].is_point)
        points++;
    filter->sorted_count =
        (int)qunique_arg(filter->spans, points, sizeof(Span), compare_spans, filter);
    memmove(filter->spans + filter->sorted_count, filter->spans + points,
            (filter->span_count - points) * sizeof(Span));
    filter->span_count -= points - filter->sorted_count;
}

static bool span_holds(const Filter *filter, const Span *span, Datum value)
{
    Oid collation = filter->column->type->collation;
    if (span->is_point)
        return DatumGetBool(FunctionCall2Coll(filter->equality, collation, value, span->low.value));
    return (!span->low.is_set || DatumGetInt32(FunctionCall2Coll(filter->ordering, collation, value,
                                                                 span->low.value)) >= 0) &&
           (!span->high.is_set || DatumGetInt32(FunctionCall2Coll(filter->ordering, collation,
                                                                  value, span->high.value)) <= 0);
}

bool filter_allows(const Filter *filter, Datum value, bool is_null)
{
    if (is_null || filter->allows_any_value)
        return is_null ? filter->allows_null : true;
    const NumberFormat *format = &filter->column->type->number;
    double number = is_number(format) ? number_from_datum(format, value) : 0;
    Span *point = bsearch_arg(&(Span){{true, number, value}, .is_point = true}, filter->spans,
                              filter->sorted_count, sizeof(Span), compare_spans, (void *)filter);
    if (point)
        return point->is_met = true;
    for (Span *span = filter->spans + filter->sorted_count;
         span < filter->spans + filter->span_count; span++) {
        NumberRange range = span_range(span);
        if (is_number(format) ? float8_ge(number, range.low) && float8_le(number, range.high)
                              : span_holds(filter, span, value))
            return span->is_met = true;
    }
    return false;
}

bool apply_filter(const Filter *filter)
{
    check_stack_depth();
    ColumnDecoder *column = filter->column;
    return column->transform->condition && column->transform->condition(column, filter);
}

Condition feature_condition(const Filter *filter, int slot, LabelTest allows_label)
{
    Condition condition = {filter->column->column->features[slot], filter->allows_null,
                           filter->allows_any_value,
                           .ranges = ALLOCATE(NumberRange, filter->span_count + 1)};
    for (int i = 0; i < filter->span_count; i++)
        condition.ranges[condition.range_count++] = span_range(&filter->spans[i]);
    if (filter->allows_any_value)
        condition.ranges[condition.range_count++] = span_range(&(Span){0});

    int count;
    condition.labels = list_labels(domain_of(filter->column, slot), &count);
    for (int i = 0; i < count; i++) {
        check_cancel();
        if (allows_label(filter, condition.labels[i]))
            condition.labels[condition.label_count++] = condition.labels[i];
    }
    return condition;
}

void add_condition(Decoder *decoder, Condition condition)
{
    REALLOCATE(decoder->conditions, decoder->condition_count + 1);
    decoder->conditions[decoder->condition_count++] = condition;
    for (int i = 0; i < schema_width(&decoder->model->schema); i++)
        decoder->columns[i].is_given |=
            column_feature(decoder->columns[i].column) == condition.feature;
}

NumberRange feature_extent(const ColumnDecoder *column, int slot)
{
    const Decoder *decoder = column->decoder;
    Outcomes outcomes = list_outcomes(decoder->model, column->column->features[slot],
                                      decoder->conditions, decoder->condition_count);
    NumberRange extent = {INFINITY, -INFINITY};
    for (int i = 0; i < outcomes.count; i++)
        if (!isnan(outcomes.items[i].bin.low))
            extent = extend_by_bin(extent, &outcomes.items[i].bin);
    deallocate(outcomes.items);
    return extent;
}

static bool allows_own_label(const Filter *filter, const char *label)
{
    return filter_allows(filter, parse_value(filter->column->type, label), false);
}

void condition_value(const Filter *filter, int slot)
{
    add_condition(filter->column->decoder, feature_condition(filter, slot, allows_own_label));
}

static bool allows_any_label(const Filter *filter, const char *label)
{
    return filter->allows_any_value;
}

void condition_presence(const Filter *filter, int slot)
{
    Filter presence = {filter->column, filter->allows_null, allows_some_value(filter)};
    add_condition(filter->column->decoder, feature_condition(&presence, slot, allows_any_label));
}

static bool draws_number(const Domain *domain, double number)
{
    FOR_EACH_BIN(bin, domain) {
        Bin part = *bin;
        if (bin->kind == BIN_NUMBERS && bin_restrict(&part, number, number) > 0)
            return true;
    }
    return false;
}

void require_points_met(const Filter *filter, const Domain *domain)
{
    for (const Span *span = filter->spans; span < filter->spans + filter->span_count; span++) {
        check_cancel();
        if (span->is_point && span->low.text && !span->is_met && !filter->allows_any_value &&
            !(domain && draws_number(domain, span->low.number)))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("the model has no rows in which column \"%s\" is \"%s\"",
                           filter->column->column->name, span->low.text),
                    errhint("Check its spelling and case in \"given\". A value that few real rows "
                            "hold is not in the model."));
    }
}

void refuse_filter(const Filter *filter, const char *problem, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the condition on column \"%s\" in \"given\" %s", filter->column->column->name,
                   problem),
            errhint("%s", hint));
}

void refuse_given(void)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the model has no rows that meet the conditions in \"given\""),
            errhint("Check the spelling and case of its values, or try a wider condition. A value "
                    "that few real rows hold is not in the model."));
}
