/*
 * A date that is measured from another, and has a weekday of its own. It moves to the nearest day
 * with the drawn weekday, except within a week of the other, where the gap itself is what matters.
 *
 * inputs:   a part with the date; then the other
 * features: the weekday
 */
#include "model/calendar.h"
#include "pg/transforms/inner.h"

#define REACH 3

static void encode(ColumnEncoder *column, Cell *cells)
{
    double day = real_number(column);
    cells[column->column->features[0]] =
        isfinite(day) ? (Cell){.number = place_in_cycle(CYCLE_WEEKDAY, (int64)day)} : CELL_NULL;
}

static void open_decoder(ColumnDecoder *column)
{
    open_inner_decoder(column);
    require_number_feature(column, 0);
    ColumnDecoder *anchor = decoder_input(column, 1);
    require_intact(column->type->base == DATEOID && is_calendar(&anchor->type->number),
                   "a weekday does not suit its column");
    decoder_input(column, 0)->is_operand = anchor->is_operand = true;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    if (!decode_inner(column, value))
        return false;
    const ColumnDecoder *anchor = decoder_input(column, 1);
    double day = column->number;
    double gap = day - anchor->number * number_ratio(&anchor->type->number, &column->type->number);
    const Draw *weekday = draw_present(column, 0);
    if (fabs(gap) < 7 || !(fabs(day) < MAX_DAY) || weekday->bin->kind != BIN_NUMBERS ||
        !(weekday->number >= 1 && weekday->number <= 7))
        return true;
    int64 before, after;
    days_around(CYCLE_WEEKDAY, (int64)day, (int)weekday->number, &before, &after);
    double moved = (double)((int64)day - before <= REACH ? before : after);
    return !is_in_bounds(column, moved) || decode_number(column, moved, value);
}

static NumberRange widen(NumberRange range)
{
    return (NumberRange){range.low - REACH, range.high + REACH};
}

static NumberRange extent(const ColumnDecoder *column)
{
    return widen(inner_extent(column));
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Filter *dates = range_filter(decoder_input(column, 0), widen(filter_hull(filter)));
    dates->allows_null = filter->allows_null;
    dates->span_count = allows_some_value(filter);
    apply_filter(dates);
    return false;
}

const Transform WEEKDAY_TRANSFORM = {
    "calendar",           .describe = describe_inner, .open_encoder = open_inner_encoder,
    .split = split_inner, .encode = encode,           .open_decoder = open_decoder,
    .decode = decode,     .extent = extent,           .condition = condition,
};
