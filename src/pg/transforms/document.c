/*
 * A JSON object, whose frequent members are learnt like columns.
 *
 * inputs:   a part for each member, ascending by path
 * texts:    for each, its path and its format; that is NULL unless it is a string in one
 * numbers:  for each, its Presence
 * features: its form (see wrapper.h)
 */
#include "pg/transforms/wrapper.h"

#include "utils/json.h"
#include "utils/numeric.h"

#include "base/common.h"
#include "model/member.h"
#include "pg/types/documents.h"
#include "pg/types/formats.h"

typedef struct Field {
    const char *path;
    TextFormat *format;
    int depth;
    char *keys[MAX_MEMBER_DEPTH]; /* as JSON, each with its colon */
} Field;

typedef struct Document {
    bool has_parts;
    NumberFormat numeric;
    Field fields[FLEXIBLE_ARRAY_MEMBER];
} Document;

static Field open_field(const char *path, const char *pattern)
{
    Field field = {path};
    if (pattern) {
        TextFormat format = open_text_format(pattern);
        field.format = duplicate(&format, 1, sizeof format);
    }
    for (const char *key = path;; key++) {
        require_intact(field.depth < MAX_MEMBER_DEPTH, "a path is too long");
        size_t length = strcspn(key, PATH_SEPARATOR);
        StringInfo json = makeStringInfo();
        escape_json(json, pnstrdup(key, length));
        field.keys[field.depth++] = psprintf("%s: ", json->data);
        key += length;
        if (!*key)
            return field;
    }
}

static Document *open_document(const Column *column)
{
    int count = column->input_count;
    require_intact(column->text_count == 2 * count && column->number_count == count,
                   "a document is incomplete");
    Document *document = allocate(offsetof(Document, fields) + count * sizeof(Field), 1);
    document->numeric = number_format(NUMERICOID, -1);
    for (int i = 0; i < count; i++) {
        require_intact(column->texts[2 * i], "a member has no path");
        document->fields[i] = open_field(column->texts[2 * i], column->texts[2 * i + 1]);
    }
    return document;
}

static void open_encoder(ColumnEncoder *column)
{
    column->state = open_document(column->column);
    for (int i = 0; i < column->column->input_count; i++)
        read_input(column, i);
}

/* A value of another kind than its part's counts as missing. */
static void split_member(const Document *document, const Field *field, ColumnEncoder *part,
                         JsonbValue *value)
{
    Datum formatted;
    if (field->format) {
        if (value->type == jbvString &&
            read_formatted(field->format, value->val.string.val, value->val.string.len, &formatted))
            set_part(part, formatted);
    } else if (part->type.base == JSONBOID) {
        if (value->type != jbvNull)
            set_part(part, JsonbPGetDatum(JsonbValueToJsonb(value)));
    } else if (value->type == jbvString && part->type.is_text) {
        set_part(part, PointerGetDatum(
                           cstring_to_text_with_len(value->val.string.val, value->val.string.len)));
    } else if (value->type == jbvBool && part->type.base == BOOLOID) {
        set_part(part, BoolGetDatum(value->val.boolean));
    } else if (value->type == jbvNumeric && is_number(&part->type.number)) {
        double number = number_from_datum(&document->numeric, NumericGetDatum(value->val.numeric));
        set_part(part, number_to_datum(&part->type.number, number));
    }
}

static void split(ColumnEncoder *column)
{
    Document *document = column->state;
    JsonbContainer *object = read_document(&column->type, column->value);
    document->has_parts = object != NULL;
    for (int i = 0; object && i < column->column->input_count; i++) {
        JsonbValue *value = find_member(object, document->fields[i].path);
        if (value)
            split_member(document, &document->fields[i], encoder_input(column, i), value);
    }
}

static void describe(const Model *model, const Column *column, const double *rare_shares,
                     ColumnSummary *summary)
{
    for (int i = 0; i < column->input_count; i++) {
        const Column *part = &model->schema.columns[column->inputs[i]];
        ColumnSummary inner = part->is_part && part > column
                                  ? summarise_column(model, part, rare_shares)
                                  : (ColumnSummary){0};
        if (inner.made_up) {
            summary->made_up = "some made-up members";
            summary->reason =
                psprintf("%s; %s gets %s", summary->reason, part->name, inner.made_up);
        }
    }
}

static void open_decoder(ColumnDecoder *column)
{
    const Document *document = column->state = open_document(column->column);
    open_wrapper(column);
    for (int i = 0; i < column->column->input_count; i++)
        require_intact(!document->fields[i].format || document->fields[i].format->type.base ==
                                                          decoder_input(column, i)->type->base,
                       "a format does not suit its values");
}

static void append_value(StringInfo json, const Field *field, ColumnDecoder *part)
{
    Datum value = decoded_value(part);
    if (decoded_is_null(part))
        appendStringInfoString(json, "null");
    else if (field->format)
        escape_json(json, write_formatted(field->format, value));
    else if (part->type->is_text)
        escape_json(json, TextDatumGetCString(value));
    else if (part->type->base == BOOLOID)
        appendStringInfoString(json, DatumGetBool(value) ? "true" : "false");
    else
        appendStringInfoString(json, OutputFunctionCall(&part->type->output, value));
}

/* Closes the objects that only the previous field is in, and opens those that only this one is. */
static void append_keys(StringInfo json, const Field *previous, const Field *field)
{
    int shared = 0;
    if (previous) {
        while (shared < Min(previous->depth, field->depth) - 1 &&
               strcmp(previous->keys[shared], field->keys[shared]) == 0)
            shared++;
        for (int depth = previous->depth - 1; depth > shared; depth--)
            appendStringInfoChar(json, '}');
        appendStringInfoString(json, ", ");
    }
    for (int depth = shared; depth < field->depth; depth++) {
        appendStringInfoString(json, depth > shared ? "{" : "");
        appendStringInfoString(json, field->keys[depth]);
    }
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    if (!is_made_of_parts(column))
        return decode_form(column, value);
    const Document *document = column->state;
    const Field *previous = NULL;
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfoChar(&json, '{');
    for (int i = 0; i < column->column->input_count; i++) {
        ColumnDecoder *part = decoder_input(column, i);
        if (decoded_is_null(part) && column->column->numbers[i] != PRESENCE_OR_NULL)
            continue;
        append_keys(&json, previous, &document->fields[i]);
        previous = &document->fields[i];
        append_value(&json, previous, part);
    }
    for (int depth = previous ? previous->depth : 1; depth > 0; depth--)
        appendStringInfoChar(&json, '}');
    return decode_text(column, json.data, value);
}

static ColumnDecoder *find_part(ColumnDecoder *column, const char *path)
{
    const Document *document = column->state;
    for (int i = 0; i < column->column->input_count; i++) {
        if (strcmp(document->fields[i].path, path) == 0) {
            condition_form(new_filter(column, 0), true);
            return decoder_input(column, i);
        }
    }
    return NULL;
}

const Transform DOCUMENT_TRANSFORM = {
    "document",       .describe = describe,         .open_encoder = open_encoder,
    .split = split,   .encode = encode_form,        .open_decoder = open_decoder,
    .decode = decode, .condition = condition_whole, .find_part = find_part,
};
