/*
 * A date with its place in the week, month or year. The drawn day moves to the nearest one that has
 * the drawn places, but never to where the model has no days.
 *
 * features: the day; then its place in each cycle
 * numbers:  those cycles, longest first
 */
#include "model/calendar.h"

#include "base/common.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/filter.h"
#include "pg/transforms/plain.h"

/* The days that the model has: disjoint, and in order. */
typedef struct Days {
    NumberRange *ranges;
    int count;
} Days;

static Cycle cycle_of(const Column *column, int slot)
{
    return (Cycle)column->numbers[slot - 1];
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const Column *stored = column->column;
    double day = (cells[stored->features[0]] = plain_cell(column->state)).number;
    for (int slot = 1; slot < stored->feature_count; slot++)
        cells[stored->features[slot]] =
            isfinite(day) ? (Cell){.number = place_in_cycle(cycle_of(stored, slot), (int64)day)}
                          : CELL_NULL;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const NumberRange *)a)->low, ((const NumberRange *)b)->low);
}

static Days *list_days(const Domain *domain)
{
    NumberRange *ranges = ALLOCATE(NumberRange, count_bins(domain, BIN_NUMBERS));
    int count = 0;
    FOR_EACH_BIN(bin, domain)
        if (bin->kind == BIN_NUMBERS && isfinite(bin->low))
            ranges[count++] = (NumberRange){bin->low, bin->high};
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    Days days = {ranges};
    for (int i = 0; i < count; i++) {
        if (days.count == 0 || ranges[i].low > ranges[days.count - 1].high + 1)
            ranges[days.count++] = ranges[i];
        else
            ranges[days.count - 1].high = fmax(ranges[days.count - 1].high, ranges[i].high);
    }
    return duplicate(&days, 1, sizeof days);
}

static int compare_day_to_range(const void *day, const void *range)
{
    return (*(const double *)day > ((const NumberRange *)range)->high) -
           (*(const double *)day < ((const NumberRange *)range)->low);
}

static bool has_day(const Days *days, int64 day)
{
    return bsearch(&(double){(double)day}, days->ranges, days->count, sizeof(NumberRange),
                   compare_day_to_range);
}

static void open_decoder(ColumnDecoder *column)
{
    const Column *stored = column->column;
    const char *what = "a calendar does not suit its column";
    require_intact(
        column->type->base == DATEOID && stored->number_count == stored->feature_count - 1, what);
    for (int i = 0; i < stored->number_count; i++)
        require_intact(stored->numbers[i] >= 0 && stored->numbers[i] < CYCLE_COUNT, what);
    for (int slot = 0; slot < stored->feature_count; slot++)
        require_number_feature(column, slot);
    column->state = list_days(domain_of(column, 0));
    column->may_fail = may_lack_value(column);
}

static int64 move_to_place(const ColumnDecoder *column, Cycle cycle, int64 day, int place)
{
    int64 before, after;
    days_around(cycle, day, place, &before, &after);
    /* A finer cycle stays within the month that a coarser one has chosen. */
    bool keeps_month = cycle != CYCLE_MONTH && cycle_of(column->column, 1) == CYCLE_MONTH;
    bool is_nearer_before = day - before <= after - day;
    for (int i = 0; i < 2; i++) {
        int64 moved = is_nearer_before == (i == 0) ? before : after;
        if (has_day(column->state, moved) && (!keeps_month || place_in_cycle(CYCLE_MONTH, moved) ==
                                                                  place_in_cycle(CYCLE_MONTH, day)))
            return moved;
    }
    return day;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Draw *draw = draw_own(column, 0);
    if (draw->bin->kind != BIN_NUMBERS || !(fabs(draw->number) < MAX_DAY))
        return decode_draw(column, draw, value);
    int64 day = (int64)draw->number;
    for (int slot = 1; slot < column->column->feature_count; slot++) {
        Cycle cycle = cycle_of(column->column, slot);
        const Draw *place = draw_present(column, slot);
        if (place->bin->kind == BIN_NUMBERS && place->number >= 1 &&
            place->number <= cycle_length(cycle))
            day = move_to_place(column, cycle, day, (int)place->number);
    }
    return decode_number(column, (double)day, value);
}

/* Of a few days, only their own places in a cycle can be drawn. */
static void condition_places(ColumnDecoder *column, int slot, const Filter *filter)
{
    Cycle cycle = cycle_of(column->column, slot);
    int length = cycle_length(cycle);
    Condition places = {column->column->features[slot], .ranges = ALLOCATE(NumberRange, length)};
    uint64 seen = 0;
    for (int i = 0; i < filter->span_count; i++) {
        NumberRange range = span_range(&filter->spans[i]);
        if (!(range.low > -MAX_DAY && range.high < MAX_DAY && range.high - range.low < 366))
            return;
        for (int64 day = (int64)ceil(range.low); (double)day <= range.high; day++)
            seen |= UINT64_C(1) << place_in_cycle(cycle, day);
    }
    for (int place = 1; place <= length; place++)
        if (seen >> place & 1)
            places.ranges[places.range_count++] = (NumberRange){place, place};
    add_condition(column->decoder, places);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Filter *drawn = duplicate(filter, 1, sizeof *filter);
    drawn->spans = ALLOCATE(Span, filter->span_count);
    drawn->sorted_count = 0;
    double reach = 0;
    for (int slot = 1; slot < column->column->feature_count; slot++) {
        Cycle cycle = cycle_of(column->column, slot);
        reach += cycle == CYCLE_MONTH ? 366 : cycle_length(cycle) - 1;
        if (!filter->allows_null && !filter->allows_any_value)
            condition_places(column, slot, filter);
    }
    for (int i = 0; i < filter->span_count; i++) {
        NumberRange range = span_range(&filter->spans[i]);
        drawn->spans[i] = (Span){{true, range.low - reach}, {true, range.high + reach}};
    }
    condition_value(drawn, 0);
    return false;
}

/* A day moves after it is drawn, and so past any condition on its feature. */
static NumberRange extent(const ColumnDecoder *column)
{
    return extent_of(domain_of(column, 0));
}

const Transform CALENDAR_TRANSFORM = {
    "calendar",       .describe = describe_plain,   .open_encoder = open_plain_encoder,
    .encode = encode, .open_decoder = open_decoder, .decode = decode,
    .extent = extent, .condition = condition,
};
