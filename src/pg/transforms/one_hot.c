/*
 * One of a group of columns, of which exactly one holds 1.
 *
 * features: the name of the column that holds 1, shared by the group
 */
#include "base/common.h"
#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

typedef struct OneHot {
    Datum zero, one;
    int position;  /* of the column's name among the feature's labels */
    bool is_first; /* of its group in the row */
} OneHot;

static OneHot *open_one_hot(ColumnType *type)
{
    OneHot state = {parse_value(type, "0"), parse_value(type, "1")};
    return duplicate(&state, 1, sizeof state);
}

static void open_encoder(ColumnEncoder *column)
{
    OneHot *state = column->state = open_one_hot(&column->type);
    while (strcmp(encoder_feature(column, 0)->labels[state->position], column->column->name) != 0)
        state->position++;
    const Column *first = column->schema->columns;
    while (column_feature(first) != column->column->features[0])
        first++;
    state->is_first = first == column->column;
}

static bool is_one(ColumnEncoder *column)
{
    const NumberFormat *format = &column->type.number;
    const OneHot *state = column->state;
    return is_number(format) ? real_number(column) == number_from_datum(format, state->one)
                             : DatumGetBool(column->value);
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const OneHot *state = column->state;
    Cell *cell = &cells[column->column->features[0]];
    if (!column->is_null && is_one(column))
        cell->key = state->position;
    else if (state->is_first)
        cell->key = encoder_feature(column, 0)->label_count;
}

static void open_decoder(ColumnDecoder *column)
{
    column->state = open_one_hot(column->type);
}

static Datum value_for(const ColumnDecoder *column, const char *hot)
{
    const OneHot *state = column->state;
    return hot && strcmp(hot, column->column->name) == 0 ? state->one : state->zero;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    *value = value_for(column, draw_of(column, 0)->bin->label);
    return true;
}

static void move(ColumnDecoder *column, Random *random)
{
    int feature = column->column->features[0];
    const Feature *group = &column->decoder->model->schema.features[feature];
    if (group->label_count == 0)
        return;
    Bin bin = {BIN_LABEL, .label = group->labels[random_below(random, group->label_count)]};
    column->decoder->draws[feature].bin = duplicate(&bin, 1, sizeof bin);
}

static bool allows_hot(const Filter *filter, const char *label)
{
    return filter_allows(filter, value_for(filter->column, label), false);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    add_condition(column->decoder, feature_condition(filter, 0, allows_hot));
    return true;
}

const Transform ONE_HOT_TRANSFORM = {
    "one-hot",
    .open_encoder = open_encoder,
    .encode = encode,
    .open_decoder = open_decoder,
    .decode = decode,
    .move = move,
    .condition = condition,
};
