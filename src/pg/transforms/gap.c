/*
 * A column that a constraint orders against another, its anchor, modelled as the distance from it.
 *
 * inputs:   the anchor
 * features: the distance, unless that is always `step`; then, if the anchor may be NULL, the
 *           column's own value in the rows where it is
 * numbers:  1 if the column lies below its anchor, else 0
 */
#include "base/common.h"
#include "model/formula.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

enum {
    DISTANCE,
    OWN_VALUE,
};

typedef struct Gap {
    double ratio; /* steps of the column in one step of the anchor */
    bool whole, precedes;
} Gap;

static Gap *open_gap(const Column *column, const ColumnType *anchor, const ColumnType *own)
{
    Gap gap = {number_ratio(&anchor->number, &own->number), own->number.whole,
               column->numbers[0] != 0};
    return duplicate(&gap, 1, sizeof gap);
}

/* The column's nearest value to the anchor, on the side where the column lies. */
static double gap_origin(const Gap *gap, double anchor)
{
    double origin = anchor * gap->ratio;
    if (!gap->whole || fabs(origin - rint(origin)) <= 0x1p-51 * fabs(origin))
        return gap->whole ? rint(origin) : origin;
    return gap->precedes ? floor(origin) : ceil(origin);
}

static double gap_measure(const Gap *gap, double anchor, double own)
{
    double origin = gap_origin(gap, anchor);
    double distance = gap->precedes ? origin - own : own - origin;
    return gap->whole ? distance : tidy_decimal(distance, origin);
}

static double gap_apply(const Gap *gap, double anchor, double distance)
{
    double origin = gap_origin(gap, anchor);
    double own = gap->precedes ? origin - distance : origin + distance;
    return gap->whole ? own : tidy_decimal(own, origin);
}

static void open_encoder(ColumnEncoder *column)
{
    column->state = open_gap(column->column, &read_input(column, 0)->type, &column->type);
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const int *features = column->column->features;
    bool has_own_value = column->column->feature_count > OWN_VALUE;
    cells[features[DISTANCE]] = null_cell(column, encoder_feature(column, DISTANCE));
    if (has_own_value)
        cells[features[OWN_VALUE]] = CELL_NULL;
    if (column->is_null)
        return;

    double start = real_number(encoder_input(column, 0)), number = real_number(column);
    if (isfinite(start))
        cells[features[DISTANCE]] = number_cell(encoder_feature(column, DISTANCE),
                                                gap_measure(column->state, start, number));
    else if (has_own_value)
        cells[features[OWN_VALUE]] = number_cell(encoder_feature(column, OWN_VALUE), number);
}

static void open_decoder(ColumnDecoder *column)
{
    ColumnDecoder *anchor = decoder_input(column, 0);
    Gap *gap = column->state = open_gap(column->column, anchor->type, column->type);
    require_intact(gap->ratio > 0, "a gap lies between unlike columns");
    require_number_feature(column, OWN_VALUE);
    anchor->is_operand = true;
    column->may_fail = true;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Column *stored = column->column;
    const ColumnDecoder *anchor = decoder_input(column, 0);
    double start = decoded_is_null(anchor) ? NAN : anchor->number;
    if (!isfinite(start) && stored->feature_count > OWN_VALUE)
        return decode_draw(column, draw_own(column, OWN_VALUE), value);
    const Draw *draw = stored->feature_count > DISTANCE ? draw_own(column, DISTANCE) : NULL;
    if (decoded_is_null(anchor) || (draw && draw->bin->kind != BIN_NUMBERS))
        return false;
    double number = gap_apply(column->state, start, draw ? draw->number : stored->step);
    column->is_valid = is_in_bounds(column, number);
    return decode_number(column, number, value);
}

/* Rules out the anchors from which no distance reaches the range, so that few draws are wasted. */
static void narrow_anchor(ColumnDecoder *column, NumberRange range)
{
    const Gap *gap = column->state;
    NumberRange distances = feature_extent(column, DISTANCE);
    ColumnDecoder *anchor = decoder_input(column, 0);
    if (!isfinite(distances.low) || !isfinite(distances.high) ||
        !column_is_modelled(anchor->column))
        return;
    if (gap->precedes)
        distances = (NumberRange){-distances.high, -distances.low};
    double slack = gap->whole ? 1 : 1e-6;
    apply_filter(
        range_filter(anchor, (NumberRange){(range.low - distances.high - slack) / gap->ratio,
                                           (range.high - distances.low + slack) / gap->ratio}));
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    int features = column->column->feature_count;
    bool has_own_values =
        features > OWN_VALUE && count_bins(domain_of(column, OWN_VALUE), BIN_NUMBERS) > 0;
    if (features == 0 || (has_own_values && allows_some_value(filter)))
        return false;
    condition_presence(filter, DISTANCE);
    if (!filter->allows_null && !filter->allows_any_value && filter->span_count > 0)
        narrow_anchor(column, filter_hull(filter));
    return false;
}

const Transform GAP_TRANSFORM = {
    "gap",
    .open_encoder = open_encoder,
    .encode = encode,
    .open_decoder = open_decoder,
    .decode = decode,
    .condition = condition,
};
