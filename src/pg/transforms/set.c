/*
 * An array of tags, with too many combinations for each to be a category.
 *
 * texts:    its frequent elements, ascending
 * inputs:   for each, a part that tells whether the array holds it
 * features: its form (see wrapper.h)
 */
#include "pg/transforms/wrapper.h"

#include "utils/array.h"
#include "utils/lsyscache.h"

#include "base/common.h"

typedef struct Elements {
    ColumnType type;
    char alignment;
    Datum values[FLEXIBLE_ARRAY_MEMBER];
} Elements;

static void open_encoder(ColumnEncoder *column)
{
    column->state = ALLOCATE(bool, 1);
    for (int i = 0; i < column->column->input_count; i++)
        read_input(column, i);
}

static void split(ColumnEncoder *column)
{
    *(bool *)column->state = true;
    List *elements = real_label(column).text ? element_texts(column->value) : NIL;
    for (int i = 0; i < column->column->input_count; i++) {
        bool is_there = false;
        ListCell *element;
        foreach(element, elements)
            is_there |= strcmp(lfirst(element), column->column->texts[i]) == 0;
        set_part(encoder_input(column, i), BoolGetDatum(is_there));
    }
}

static void open_decoder(ColumnDecoder *column)
{
    const Column *stored = column->column;
    Oid type = get_element_type(column->type->base);
    require_intact(OidIsValid(type) && stored->text_count == stored->input_count,
                   "a set is incomplete");
    open_wrapper(column);
    Elements *elements = column->state =
        allocate(offsetof(Elements, values) + stored->input_count * sizeof(Datum), 1);
    elements->type = column_type(type, column->type->base_typmod, column->type->collation);
    elements->type.enum_renames = column->type->enum_renames;
    get_typlenbyvalalign(type, &elements->type.length, &elements->type.by_value,
                         &elements->alignment);
    for (int i = 0; i < stored->input_count; i++) {
        require_intact(stored->texts[i] && decoder_input(column, i)->type->base == BOOLOID,
                       "a set is incomplete");
        elements->values[i] = parse_value(&elements->type, stored->texts[i]);
    }
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    if (!is_made_of_parts(column))
        return decode_form(column, value);
    const Elements *elements = column->state;
    Datum *held = palloc(column->column->input_count * sizeof *held);
    int count = 0;
    for (int i = 0; i < column->column->input_count; i++) {
        const ColumnDecoder *part = decoder_input(column, i);
        if (!decoded_is_null(part) && DatumGetBool(decoded_value(part)))
            held[count++] = elements->values[i];
    }
    *value = PointerGetDatum(construct_array(held, count, elements->type.oid, elements->type.length,
                                             elements->type.by_value, elements->alignment));
    return true;
}

static ColumnDecoder *find_part(ColumnDecoder *column, const char *element)
{
    for (int i = 0; i < column->column->input_count; i++) {
        if (strcmp(column->column->texts[i], element) == 0) {
            condition_form(new_filter(column, 0), true);
            return decoder_input(column, i);
        }
    }
    return NULL;
}

const Transform SET_TRANSFORM = {
    "set",
    .open_encoder = open_encoder,
    .split = split,
    .encode = encode_form,
    .open_decoder = open_decoder,
    .decode = decode,
    .condition = condition_whole,
    .find_part = find_part,
};
