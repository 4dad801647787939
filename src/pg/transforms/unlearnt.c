/*
 * Columns whose values owe nothing to the source: keys, references, placeholders and NULL.
 *
 * features: optionally one, which tells whether the value is NULL
 * inputs:   for a reference to an earlier row, the key that it refers to
 */
#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

/* Placeholders outside keys repeat, as the references that they mostly stand for do. */
#define PLACEHOLDER_POOL 1000

static void encode_presence(ColumnEncoder *column, Cell *cells)
{
    cells[column->column->features[0]] =
        column->is_null ? null_cell(column, encoder_feature(column, 0)) : (Cell){.key = 0};
}

static void open_unlearnt(ColumnDecoder *column)
{
    column->may_fail =
        may_lack_value(column) || (!column->column->bounds.nullable && count_choices(column) == 0);
}

static bool is_drawn_null(const ColumnDecoder *column)
{
    return column->column->feature_count > 0 && draw_of(column, 0)->bin->kind == BIN_NULL;
}

static bool decode_identifier(ColumnDecoder *column, Datum *value)
{
    return !is_drawn_null(column) && column->transform->identify(column, value);
}

static bool asks_for_values(const Filter *filter)
{
    return filter->span_count > 0 && !filter->allows_any_value;
}

static bool condition_nulls(ColumnDecoder *column, const Filter *filter)
{
    if (column->column->feature_count > 0)
        condition_presence(filter, 0);
    return false;
}

static bool condition_unlearnt(ColumnDecoder *column, const Filter *filter)
{
    if (asks_for_values(filter))
        refuse_filter(filter, "asks for values that are not learnt",
                      "Only null, or {} for any value, can be asked of such a column.");
    return condition_nulls(column, filter);
}

static void describe_key(const Model *model, const Column *column, const double *rare_shares,
                         ColumnSummary *summary)
{
    summary->made_up = "new unique values";
}

static bool identify_key(ColumnDecoder *column, Datum *value)
{
    if (column->fresh.capacity == 0)
        return false;
    *value = fresh_value(&column->fresh, key_digit(column, column->decoder->ordinal));
    return true;
}

const Transform KEY_TRANSFORM = {
    "key",
    .describe = describe_key,
    .encode = encode_presence,
    .open_decoder = open_unlearnt,
    .decode = decode_identifier,
    .identify = identify_key,
    .condition = condition_unlearnt,
};

static void open_reference(ColumnDecoder *column)
{
    int parent = column->column->parent;
    require_intact(parent != NONE && (column->decoder->model->schema.parents[parent].keys ||
                                      is_number(&column->type->number)),
                   "a parent's keys do not suit their column");
    open_unlearnt(column);
}

static Datum parent_key(const ColumnDecoder *column, int64 parent_row)
{
    const Parent *parent = &column->decoder->model->schema.parents[column->column->parent];
    if (parent->keys)
        return parse_value(
            column->type,
            parent->keys[parent_row * parent->field_count + column->column->parent_field]);
    return number_to_datum(&column->type->number, (double)(parent->first_key + parent_row) *
                                                      column->type->number.steps_per_unit);
}

static bool identify_parent(ColumnDecoder *column, Datum *value)
{
    const Decoder *decoder = column->decoder;
    int parent = column->column->parent;
    const ParentRows *rows = &decoder->parents[parent];
    if (rows->count == 0)
        return false;
    uint64 pick =
        column->divisor > 0
            ? key_digit(column, decoder->ordinal) % rows->count
            : scale_bits(row_bits(decoder, MAX_COLUMNS + 1 + parent + rows->salt), rows->count);
    *value = parent_key(column, rows->listed ? rows->listed[pick] : (int64)pick);
    return true;
}

static bool condition_parent(ColumnDecoder *column, const Filter *filter)
{
    if (!asks_for_values(filter) || column->divisor > 0)
        return condition_unlearnt(column, filter);
    ParentRows *rows = &column->decoder->parents[column->column->parent];
    int64 *listed = ALLOCATE(int64, rows->count);
    uint64 count = 0;
    for (uint64 i = 0; i < rows->count; i++) {
        check_cancel();
        int64 row = rows->listed ? rows->listed[i] : (int64)i;
        if (filter_allows(filter, parent_key(column, row), false))
            listed[count++] = row;
    }
    *rows = (ParentRows){count, listed};
    if (count == 0 && !filter->allows_null)
        refuse_given();
    require_points_met(filter, NULL);
    return condition_nulls(column, filter);
}

const Transform REFERENCE_TRANSFORM = {
    "reference",
    .encode = encode_presence,
    .open_decoder = open_reference,
    .decode = decode_identifier,
    .identify = identify_parent,
    .condition = condition_parent,
};

static void open_self_reference(ColumnDecoder *column)
{
    require_intact(decoder_input(column, 0)->transform == &KEY_TRANSFORM,
                   "a reference is not to a key");
    open_unlearnt(column);
}

/* The first row has no earlier one, and refers to itself if it must refer to any. */
static bool identify_earlier_row(ColumnDecoder *column, Datum *value)
{
    const ColumnDecoder *key = decoder_input(column, 0);
    uint64 ordinal = column->decoder->ordinal;
    if (key->fresh.capacity == 0 || (ordinal == 0 && column->column->bounds.nullable))
        return false;
    *value = fresh_value(&key->fresh, key_digit(key, scale_bits(column_bits(column), ordinal)));
    if (key->type->base != column->type->base ||
        key->type->base_typmod != column->type->base_typmod)
        *value = parse_value(column->type, print_value(key->type, *value));
    return true;
}

const Transform SELF_REFERENCE_TRANSFORM = {
    "reference",
    .encode = encode_presence,
    .open_decoder = open_self_reference,
    .decode = decode_identifier,
    .identify = identify_earlier_row,
    .condition = condition_unlearnt,
};

static void describe_placeholder(const Model *model, const Column *column,
                                 const double *rare_shares, ColumnSummary *summary)
{
    summary->made_up = "placeholders";
}

static bool decode_placeholder(ColumnDecoder *column, Datum *value)
{
    if (is_drawn_null(column) || column->fresh.capacity == 0)
        return false;
    *value = fresh_value(&column->fresh, scale_bits(column_bits(column), PLACEHOLDER_POOL));
    return true;
}

const Transform PLACEHOLDER_TRANSFORM = {
    "placeholder",
    .describe = describe_placeholder,
    .encode = encode_presence,
    .open_decoder = open_unlearnt,
    .decode = decode_placeholder,
    .condition = condition_unlearnt,
};

static void describe_null(const Model *model, const Column *column, const double *rare_shares,
                          ColumnSummary *summary)
{
    summary->made_up = "NULL";
}

static void open_null(ColumnDecoder *column)
{
    column->may_fail = !column->column->bounds.nullable;
}

static bool decode_null(ColumnDecoder *column, Datum *value)
{
    return false;
}

const Transform NULL_TRANSFORM = {
    "null",
    .describe = describe_null,
    .encode = encode_presence,
    .open_decoder = open_null,
    .decode = decode_null,
    .condition = condition_unlearnt,
};
