#include "pg/transforms/wrapper.h"

#include "mb/pg_wchar.h"

#include "base/common.h"

#define MADE_OF_PARTS "\1"

void encode_form(ColumnEncoder *column, Cell *cells)
{
    Cell *cell = &cells[column->column->features[0]];
    if (column->is_null)
        *cell = null_cell(column, encoder_feature(column, 0));
    else if (*(const bool *)column->state)
        *cell = private_label_cell(column, (Label){MADE_OF_PARTS, strlen(MADE_OF_PARTS)});
    else
        *cell = private_label_cell(column, real_label(column));
}

void open_wrapper(ColumnDecoder *column)
{
    const Column *stored = column->column;
    require_own_feature(column, 0);
    for (int i = 0; i < stored->input_count; i++)
        require_intact(decoder_input(column, i)->column->is_part, "a column lacks its parts");
    column->may_fail = !stored->bounds.nullable || type_max_length(column->type) > 0 ||
                       is_number(&column->type->number);
}

static bool is_mark(const char *label)
{
    return strcmp(label, MADE_OF_PARTS) == 0;
}

bool is_made_of_parts(const ColumnDecoder *column)
{
    if (column->column->feature_count == 0)
        return true;
    const Bin *bin = draw_of(column, 0)->bin;
    return bin->kind == BIN_RARE || (bin->kind == BIN_LABEL && is_mark(bin->label));
}

bool decode_form(ColumnDecoder *column, Datum *value)
{
    return decode_draw(column, draw_of(column, 0), value);
}

bool decode_text(ColumnDecoder *column, const char *source, Datum *value)
{
    ColumnType *type = column->type;
    int limit = type_max_length(type);
    if (is_number(&type->number)) {
        double number = strtod(source, NULL) * type->number.steps_per_unit;
        column->is_valid = is_in_bounds(column, number);
        return decode_number(column, number, value);
    }
    column->is_valid = limit == 0 || pg_mbstrlen(source) <= limit;
    if (column->is_valid)
        *value = parse_value(type, source);
    return column->is_valid;
}

static bool allows_other_text(const Filter *filter, const char *label)
{
    return !is_mark(label) &&
           filter_allows(filter, parse_value(filter->column->type, label), false);
}

static bool allows_mark_too(const Filter *filter, const char *label)
{
    return is_mark(label) || allows_other_text(filter, label);
}

void condition_form(const Filter *filter, bool allows_parts)
{
    if (filter->column->column->feature_count == 0)
        return;
    Condition condition =
        feature_condition(filter, 0, allows_parts ? allows_mark_too : allows_other_text);
    condition.allow_rare = allows_parts;
    add_condition(filter->column->decoder, condition);
}

bool condition_whole(ColumnDecoder *column, const Filter *filter)
{
    condition_form(filter, allows_some_value(filter));
    return false;
}
