/*
 * A column that is never below another, although the gap between them is too wide to be worth
 * modelling. A row that breaks the order is drawn again, until it has a value that keeps
 * it: to accept NULL then would add to the share of NULLs.
 *
 * inputs: a part with its values; then the lower column
 */
#include "pg/transforms/inner.h"

static void open_decoder(ColumnDecoder *column)
{
    open_inner_decoder(column);
    ColumnDecoder *lower = decoder_input(column, 1);
    require_intact(number_ratio(&lower->type->number, &column->type->number) > 0,
                   "an order is between unlike columns");
    decoder_input(column, 0)->is_operand = lower->is_operand = true;
    column->state = ALLOCATE(bool, 1);
    column->may_fail = true;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const ColumnDecoder *lower = decoder_input(column, 1);
    bool *has_failed = column->state;
    *has_failed &= column->decoder->attempt > 0;
    if (!decode_inner(column, value)) {
        column->is_valid = !*has_failed;
        return false;
    }
    double least = lower->number * number_ratio(&lower->type->number, &column->type->number);
    column->is_valid = !(column->number < (column->type->number.whole ? floor(least) : least));
    *has_failed |= !column->is_valid;
    return true;
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    return apply_filter(part_filter(filter));
}

const Transform ORDERED_TRANSFORM = {
    "number",
    .describe = describe_inner,
    .open_encoder = open_inner_encoder,
    .split = split_inner,
    .open_decoder = open_decoder,
    .decode = decode,
    .extent = inner_extent,
    .condition = condition,
};
