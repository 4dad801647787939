/*
 * A timestamp as its date and its time of day, both as the clock on the wall shows them.
 *
 * inputs:   a part with the date
 * features: the time of day, in the timestamp's own steps
 * texts:    for a timestamp with time zone, the zone
 */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "pg/transforms/inner.h"
#include "pg/types/zones.h"

typedef struct Clock {
    pg_tz *zone; /* or NULL */
    double steps_per_day;
} Clock;

static Clock *open_clock(const Column *column, const ColumnType *type)
{
    Clock *clock = ALLOCATE(Clock, 1);
    clock->steps_per_day = (double)USECS_PER_DAY / (double)type->number.step_microseconds;
    if (type->base == TIMESTAMPTZOID && column->text_count > 0 && column->texts[0])
        clock->zone = find_time_zone(column->texts[0]);
    return clock;
}

static void describe(const Model *model, const Column *column, const double *rare_shares,
                     ColumnSummary *summary)
{
    describe_inner(model, column, rare_shares, summary);
    if (!summary->made_up && column_is_plain(&model->schema.columns[column->inputs[0]]))
        summary->treatment = "calendar";
}

static void open_encoder(ColumnEncoder *column)
{
    open_inner_encoder(column);
    column->state = open_clock(column->column, &column->type);
}

/* Infinite where the timestamp is. A stated bound holds as it does for a plain number. */
static double local_number(ColumnEncoder *column)
{
    const Clock *clock = column->state;
    const Feature *bounds = &column->column->bounds;
    const NumberFormat *format = &column->type.number;
    double number = real_number(column), step = (double)format->step_microseconds;
    if (isfinite(number) || (number > 0 ? bounds->max < format->max : bounds->min > format->min))
        number = fmin(fmax(number, bounds->min), bounds->max);
    return number + zone_offset(clock->zone, number * step) / step;
}

static void split(ColumnEncoder *column)
{
    ColumnEncoder *date = encoder_input(column, 0);
    double day = floor(local_number(column) / ((const Clock *)column->state)->steps_per_day);
    set_part(date, number_to_datum(&date->type.number, day));
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    double day = real_number(encoder_input(column, 0));
    double steps_per_day = ((const Clock *)column->state)->steps_per_day;
    cells[column->column->features[0]] =
        isfinite(day)
            ? number_cell(encoder_feature(column, 0), local_number(column) - day * steps_per_day)
            : CELL_NULL;
}

static void open_decoder(ColumnDecoder *column)
{
    ColumnDecoder *date = decoder_input(column, 0);
    require_intact((column->type->base == TIMESTAMPOID || column->type->base == TIMESTAMPTZOID) &&
                       date->type->base == DATEOID,
                   "a time of day does not suit its column");
    require_number_feature(column, 0);
    column->state = open_clock(column->column, column->type);
    date->is_operand = true;
    column->may_fail = has_stated_range(column) || must_have_value(column);
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const ColumnDecoder *date = decoder_input(column, 0);
    if (decoded_is_null(date))
        return false;
    const Clock *clock = column->state;
    const Draw *time = draw_present(column, 0);
    double step = (double)column->type->number.step_microseconds;
    double local = date->number * clock->steps_per_day +
                   (time->bin->kind == BIN_NUMBERS && isfinite(time->number) ? time->number : 0);
    double number = local - local_zone_offset(clock->zone, local * step) / step;
    column->is_valid = !column->may_fail || is_in_bounds(column, number);
    return decode_number(column, number, value);
}

static NumberRange extent(const ColumnDecoder *column)
{
    const Clock *clock = column->state;
    NumberRange days = inner_extent(column);
    int slack = clock->zone != NULL;
    return (NumberRange){(days.low - slack) * clock->steps_per_day,
                         (days.high + 1 + slack) * clock->steps_per_day};
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    const Clock *clock = column->state;
    double step = (double)column->type->number.step_microseconds, day = clock->steps_per_day;
    Filter *dates = part_filter(filter);
    dates->spans = ALLOCATE(Span, filter->span_count);
    dates->sorted_count = 0;
    Condition times = {column->column->features[0],
                       .ranges = ALLOCATE(NumberRange, 2 * filter->span_count)};
    bool narrows_times = !filter->allows_null && !filter->allows_any_value;
    for (int i = 0; i < filter->span_count; i++) {
        NumberRange range = span_range(&filter->spans[i]);
        double early = zone_offset(clock->zone, range.low * step) / step;
        double late = zone_offset(clock->zone, range.high * step) / step;
        range = (NumberRange){range.low + early, range.high + late};
        double first = floor(range.low / day), last = floor(range.high / day);
        dates->spans[i] = (Span){{true, first}, {true, last}};

        double from = range.low - first * day, to = range.high - last * day;
        narrows_times &= early == late && range.high - range.low < day;
        times.ranges[times.range_count++] = (NumberRange){from, first == last ? to : day};
        if (first != last)
            times.ranges[times.range_count++] = (NumberRange){0, to};
    }
    apply_filter(dates);
    if (narrows_times)
        add_condition(column->decoder, times);
    return false;
}

const Transform CLOCK_TRANSFORM = {
    "calendar",       .describe = describe, .open_encoder = open_encoder,
    .split = split,   .encode = encode,     .open_decoder = open_decoder,
    .decode = decode, .extent = extent,     .condition = condition,
};
