/*
 * A generated column, or one that a check fixes.
 *
 * texts:    the expression, in SQL; one that is not allowed counts as NULL
 * features: optionally its own value, which serves where the feature or the expression is NULL
 */
#include "pg/transforms/plain.h"

static void open_decoder(ColumnDecoder *column)
{
    require_own_feature(column, 0);
    column->expression =
        compile_computed(column->decoder->row, column->index, column->column->texts[0]);
    column->inputs = column->expression ? column->expression->columns : NULL;
    column->may_fail = column->expression != NULL;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Draw *own = column->column->feature_count > 0 ? draw_of(column, 0) : NULL;
    if (own && own->bin->kind == BIN_NULL)
        return false;
    bool is_null = true;
    if (column->expression)
        column->is_valid = evaluate(column->decoder->row, column->expression, value, &is_null);
    if (is_null)
        return own && decode_draw(column, own, value);
    if (has_stated_range(column))
        column->is_valid = is_in_bounds(column, number_from_datum(&column->type->number, *value));
    return true;
}

const Transform COMPUTED_TRANSFORM = {
    "computed",
    .open_encoder = open_plain_encoder,
    .encode = encode_plain,
    .open_decoder = open_decoder,
    .decode = decode,
};
