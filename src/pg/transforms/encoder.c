#include "pg/transforms/encoder.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "mb/pg_wchar.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/common.h"

/* No value stored in more bytes has a text form short enough for a label. */
#define MAX_LABEL_DATUM_BYTES (16 * MAX_LABEL_BYTES)

struct RowEncoder {
    Oid source;
    ColumnEncoder *columns;
    int width;
    List *inputs;
    MemoryContext row_memory, caller_memory;
    Intake *intake;
};

ColumnType source_column_type(const Schema *schema, Oid source, int index)
{
    const Column *column = &schema->columns[index];
    if (column->is_part && !column->type_name)
        return source_column_type(schema, source, column->whole);
    Oid type, collation;
    int32 typmod;
    if (column->is_part) {
        typenameTypeIdAndMod(NULL, linitial(raw_parser(column->type_name, RAW_PARSE_TYPE_NAME)),
                             &type, &typmod);
        collation = get_typcollation(type);
    } else {
        get_atttypetypmodcoll(source, get_attnum(source, column->name), &type, &typmod, &collation);
    }
    return column_type(type, typmod, collation);
}

static ColumnEncoder *read_column(RowEncoder *encoder, int index)
{
    ColumnEncoder *own = &encoder->columns[index];
    const Column *column = own->column;
    if (own->is_read)
        return own;
    own->is_read = true;
    own->type = source_column_type(own->schema, encoder->source, index);
    if (column->is_part) {
        read_column(encoder, column->whole);
    } else {
        own->position = list_length(encoder->inputs);
        encoder->inputs = lappend(encoder->inputs, pstrdup(quote_identifier(column->name)));
    }
    return own;
}

ColumnEncoder *read_input(ColumnEncoder *column, int input)
{
    return read_column(column->encoder, column->column->inputs[input]);
}

ColumnEncoder *encoder_input(const ColumnEncoder *column, int input)
{
    return &column->encoder->columns[column->column->inputs[input]];
}

RowEncoder *row_encoder_open(const Schema *schema, Oid source)
{
    RowEncoder *encoder = ALLOCATE(RowEncoder, 1);
    *encoder =
        (RowEncoder){source, ALLOCATE(ColumnEncoder, schema_width(schema)), schema_width(schema)};
    encoder->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_DEFAULT_SIZES);
    for (int i = 0; i < encoder->width; i++) {
        const Column *column = &schema->columns[i];
        encoder->columns[i] =
            (ColumnEncoder){encoder, schema, column, transform_of(column), .position = NONE};
    }
    for (int i = 0; i < encoder->width; i++) {
        ColumnEncoder *column = &encoder->columns[i];
        if (column->column->feature_count == 0 && !column->transform->split)
            continue;
        read_column(encoder, i);
        if (column->transform->open_encoder)
            column->transform->open_encoder(column);
    }
    return encoder;
}

List *row_encoder_inputs(const RowEncoder *encoder)
{
    return encoder->inputs;
}

void row_encoder_encode(RowEncoder *encoder, const Datum *values, const bool *nulls, Intake *intake,
                        Cell *cells)
{
    ColumnEncoder *first = encoder->columns, *end = first + encoder->width;
    encoder->intake = intake;
    encoder->caller_memory = MemoryContextSwitchTo(encoder->row_memory);
    for (ColumnEncoder *column = first; column < end; column++) {
        column->has_number = false;
        column->is_null = column->position == NONE || nulls[column->position];
        if (!column->is_null)
            column->value = values[column->position];
    }
    /* A part follows its whole. */
    for (ColumnEncoder *column = first; column < end; column++)
        if (column->transform->split && !column->is_null)
            column->transform->split(column);
    for (ColumnEncoder *column = first; column < end; column++)
        if (column->column->feature_count > 0)
            column->transform->encode(column, cells);
    MemoryContextSwitchTo(encoder->caller_memory);
    MemoryContextReset(encoder->row_memory);
}

double real_number(ColumnEncoder *column)
{
    if (!column->has_number)
        column->number =
            column->is_null ? NAN : number_from_datum(&column->type.number, column->value);
    column->has_number = true;
    return column->number;
}

Label real_label(ColumnEncoder *column)
{
    ColumnType *type = &column->type;
    Label label = {0};
    if (type->length == -1 && toast_raw_datum_size(column->value) > MAX_LABEL_DATUM_BYTES)
        return label;
    if (type->is_text) {
        text *stored = DatumGetTextPP(column->value);
        label = (Label){VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
    } else {
        label.text = OutputFunctionCall(&type->output, column->value);
        label.length = strlen(label.text);
    }
    bool may_be_stored =
        label.length <= MAX_LABEL_BYTES && pg_verifymbstr(label.text, (int)label.length, true);
    return may_be_stored ? label : (Label){0};
}

Cell number_cell(const Feature *feature, double number)
{
    if (isnan(number))
        return (Cell){.number = NAN};
    if (isfinite(number))
        number = CLAMP(feature->whole ? rint(number) : number, feature->min, feature->max);
    return (Cell){.number = number + 0.0}; /* the sum turns -0 into 0 */
}

Cell private_label_cell(const ColumnEncoder *column, Label label)
{
    const RowEncoder *encoder = column->encoder;
    MemoryContextSwitchTo(encoder->caller_memory);
    Cell cell = intake_label(encoder->intake, label.text, label.length);
    MemoryContextSwitchTo(encoder->row_memory);
    return cell;
}

/* Foreign tables do not enforce NOT NULL. */
Cell null_cell(const ColumnEncoder *column, const Feature *feature)
{
    if (feature->nullable)
        return CELL_NULL;
    if (feature->kind == FEATURE_PRIVATE_LABELS)
        return private_label_cell(column, (Label){0});
    if (feature->kind == FEATURE_PUBLIC_LABELS)
        return (Cell){.key = feature->label_count};
    return number_cell(feature, 0);
}
