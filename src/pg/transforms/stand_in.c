/*
 * A number or time with values that stand in for something else, as 9999-12-31 does for "never".
 * They are kept apart, so that no arithmetic is done on them.
 *
 * inputs:   a part with the ordinary values, which is never NULL
 * features: a stand-in's text, which is exact where a double is not; or ORDINARY; or NULL
 * numbers:  the stand-ins
 */
#include "base/common.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/inner.h"

#define ORDINARY ""

static bool is_stand_in(ColumnEncoder *column)
{
    for (int i = 0; i < column->column->number_count; i++)
        if (real_number(column) == column->column->numbers[i])
            return true;
    return false;
}

static void split(ColumnEncoder *column)
{
    if (!is_stand_in(column))
        split_inner(column);
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    cells[column->column->features[0]] =
        column->is_null ? null_cell(column, encoder_feature(column, 0))
                        : private_label_cell(column, is_stand_in(column) ? real_label(column)
                                                                         : (Label){ORDINARY});
}

static void open_decoder(ColumnDecoder *column)
{
    require_intact(is_number(&column->type->number), "a stand-in is not a number");
    open_inner_decoder(column);
}

static bool is_ordinary(const char *label)
{
    return strcmp(label, ORDINARY) == 0;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Draw *draw = draw_own(column, 0);
    if (draw->bin->kind == BIN_NULL)
        return false;
    if (draw->bin->kind == BIN_LABEL && !is_ordinary(draw->bin->label))
        return decode_draw(column, draw, value);
    return decode_inner(column, value);
}

static NumberRange extent(const ColumnDecoder *column)
{
    NumberRange range = inner_extent(column);
    for (int i = 0; i < column->column->number_count; i++)
        range = (NumberRange){fmin(range.low, column->column->numbers[i]),
                              fmax(range.high, column->column->numbers[i])};
    return range;
}

/* A filter that names only stand-ins, or lies beyond the ordinary values, allows none of those. */
static bool allows_ordinary(const Filter *filter)
{
    const Column *stored = filter->column->column;
    NumberRange ordinary = inner_extent(filter->column);
    for (const Span *span = filter->spans; span < filter->spans + filter->span_count; span++) {
        NumberRange range = span_range(span);
        bool allows = !(range.low > ordinary.high || range.high < ordinary.low);
        for (int i = 0; i < stored->number_count; i++)
            allows &= range.low != stored->numbers[i] || range.high != stored->numbers[i];
        if (allows)
            return true;
    }
    return filter->allows_any_value;
}

static bool allows_label(const Filter *filter, const char *label)
{
    return is_ordinary(label)
               ? allows_ordinary(filter)
               : filter_allows(filter, parse_value(filter->column->type, label), false);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Condition labels = feature_condition(filter, 0, allows_label);
    labels.allow_rare = allows_ordinary(filter);
    add_condition(column->decoder, labels);
    bool needs_ordinary = labels.allow_rare && !filter->allows_null;
    for (int i = 0; i < labels.label_count; i++)
        needs_ordinary &= is_ordinary(labels.labels[i]);
    if (needs_ordinary)
        apply_filter(part_filter(filter));
    return false;
}

const Transform STAND_IN_TRANSFORM = {
    "number",         .describe = describe_inner, .open_encoder = open_inner_encoder,
    .split = split,   .encode = encode,           .open_decoder = open_decoder,
    .decode = decode, .extent = extent,           .condition = condition,
};
