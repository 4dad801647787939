/*
 * A column that is NULL exactly where another is.
 *
 * inputs: a part with its values, which is never NULL; then the other column
 */
#include "pg/transforms/inner.h"

static bool decode(ColumnDecoder *column, Datum *value)
{
    return !decoded_is_null(decoder_input(column, 1)) && decode_inner(column, value);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Filter *presence = new_filter(decoder_input(column, 1), 0);
    presence->allows_null = filter->allows_null;
    presence->allows_any_value = allows_some_value(filter);
    apply_filter(presence);
    if (!filter->allows_null)
        apply_filter(part_filter(filter));
    return false;
}

const Transform NULL_WITH_TRANSFORM = {
    "number",
    .describe = describe_inner,
    .open_encoder = open_inner_encoder,
    .split = split_inner,
    .open_decoder = open_inner_decoder,
    .decode = decode,
    .extent = inner_extent,
    .condition = condition,
};
