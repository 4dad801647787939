/* Real rows into cells. Nothing here may raise an error that depends on a value. */
#include "pg/transforms/columns.h"

#include <math.h>

#include "access/detoast.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/common.h"
#include "pg/transforms/gaps.h"
#include "pg/types/types.h"

/* Beyond it, a value that is not on a public list byte for byte counts as absent from it. */
#define MAX_LABELS_COMPARED 256
/* No value stored in more bytes has a text form short enough for a label. */
#define MAX_LABEL_DATUM_BYTES (16 * MAX_LABEL_BYTES)

typedef struct PublicLabel {
    const char *text;
    size_t length;
    int position;
    Datum value;
} PublicLabel;

typedef struct ColumnEncoder {
    const Column *column;
    int input; /* its position among the selected values, or NONE */
    ColumnType type;
    PublicLabel *labels; /* sorted */
    FmgrInfo *equality;  /* set where 1.0 and 1.00, or CA and ca, may be the same public label */
    int one_hot_position;
    Datum one;
} ColumnEncoder;

struct RowEncoder {
    const Schema *schema;
    ColumnEncoder *columns;
    List *inputs;
    MemoryContext row_memory, caller_memory;
    Intake *intake;
};

static int compare_labels(const void *left, const void *right)
{
    const PublicLabel *a = left, *b = right;
    return a->length != b->length ? COMPARE(a->length, b->length)
                                  : memcmp(a->text, b->text, a->length);
}

static void prepare_public_labels(ColumnEncoder *encoder, const Feature *feature)
{
    if (feature->label_count <= MAX_LABELS_COMPARED && !encoder->type.is_text &&
        get_typtype(encoder->type.base) == TYPTYPE_BASE && !type_is_array(encoder->type.base))
        encoder->equality = equality_function(&encoder->type);
    encoder->labels = ALLOCATE(PublicLabel, feature->label_count);
    for (int i = 0; i < feature->label_count; i++) {
        const char *text = feature->labels[i];
        encoder->labels[i] = (PublicLabel){text, strlen(text), i};
        if (encoder->equality)
            encoder->labels[i].value = parse_value(&encoder->type, text);
    }
    qsort(encoder->labels, feature->label_count, sizeof(PublicLabel), compare_labels);
}

static void select_column(RowEncoder *encoder, Oid source, int index)
{
    ColumnEncoder *column = &encoder->columns[index];
    if (column->input != NONE)
        return;
    Oid type, collation;
    int32 typmod;
    const char *name = column->column->name;
    get_atttypetypmodcoll(source, get_attnum(source, name), &type, &typmod, &collation);
    column->type = column_type(type, typmod, collation);
    column->input = list_length(encoder->inputs);
    encoder->inputs = lappend(encoder->inputs, pstrdup(quote_identifier(name)));
}

RowEncoder *row_encoder_open(const Schema *schema, Oid source)
{
    RowEncoder *encoder = ALLOCATE(RowEncoder, 1);
    encoder->schema = schema;
    encoder->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_DEFAULT_SIZES);
    encoder->columns = ALLOCATE(ColumnEncoder, schema->column_count);
    for (int i = 0; i < schema->column_count; i++)
        encoder->columns[i] = (ColumnEncoder){&schema->columns[i], .input = NONE};

    for (int i = 0; i < schema->column_count; i++) {
        const Column *column = &schema->columns[i];
        if (column->feature == NONE)
            continue;
        const Feature *feature = &schema->features[column->feature];
        select_column(encoder, source, i);
        if (column->treatment == TREATMENT_GAP) {
            select_column(encoder, source, column->anchor);
        } else if (column->treatment == TREATMENT_ONE_HOT) {
            encoder->columns[i].one = parse_value(&encoder->columns[i].type, "1");
            while (strcmp(feature->labels[encoder->columns[i].one_hot_position], column->name) != 0)
                encoder->columns[i].one_hot_position++;
        } else if (column_is_modelled(column) && feature->kind == FEATURE_PUBLIC_LABELS) {
            prepare_public_labels(&encoder->columns[i], feature);
        }
    }
    return encoder;
}

List *row_encoder_inputs(const RowEncoder *encoder)
{
    return encoder->inputs;
}

static Cell number_cell(const Feature *feature, double number)
{
    if (isnan(number))
        return (Cell){.number = NAN};
    if (isfinite(number))
        number = CLAMP(feature->whole ? rint(number) : number, feature->min, feature->max);
    return (Cell){.number = number + 0.0}; /* the sum turns -0 into 0 */
}

/* A stated bound holds for infinities too, and for NaN, which PostgreSQL sorts last. */
static Cell bounded_cell(const Feature *feature, const NumberFormat *format, double number)
{
    if (feature->max < format->max)
        number = fmin(number, feature->max);
    if (feature->min > format->min && number < feature->min)
        number = feature->min;
    return number_cell(feature, number);
}

static Cell private_cell(RowEncoder *encoder, const char *label, size_t length)
{
    MemoryContextSwitchTo(encoder->caller_memory);
    Cell cell = intake_label(encoder->intake, label, length);
    MemoryContextSwitchTo(encoder->row_memory);
    return cell;
}

/* Foreign tables do not enforce NOT NULL. */
static Cell null_cell(RowEncoder *encoder, const Feature *feature)
{
    if (feature->nullable)
        return CELL_NULL;
    if (feature->kind == FEATURE_PRIVATE_LABELS)
        return private_cell(encoder, NULL, 0);
    if (feature->kind == FEATURE_PUBLIC_LABELS)
        return (Cell){.key = feature->label_count};
    return number_cell(feature, 0);
}

/* The text is NULL if it is too long, or not valid in the server's encoding. */
static PublicLabel label_of(ColumnType *type, Datum value)
{
    PublicLabel label = {0};
    if (type->length == -1 && toast_raw_datum_size(value) > MAX_LABEL_DATUM_BYTES)
        return label;
    if (type->is_text) {
        text *stored = DatumGetTextPP(value);
        label = (PublicLabel){VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
    } else {
        label.text = OutputFunctionCall(&type->output, value);
        label.length = strlen(label.text);
    }
    bool may_be_stored =
        label.length <= MAX_LABEL_BYTES && pg_verifymbstr(label.text, (int)label.length, true);
    return may_be_stored ? label : (PublicLabel){0};
}

static int public_position(ColumnEncoder *encoder, int count, PublicLabel label, Datum value)
{
    if (!label.text)
        return count;
    const PublicLabel *found =
        bsearch(&label, encoder->labels, count, sizeof label, compare_labels);
    for (int i = 0; !found && encoder->equality && i < count; i++)
        if (DatumGetBool(FunctionCall2Coll(encoder->equality, encoder->type.collation, value,
                                           encoder->labels[i].value)))
            found = &encoder->labels[i];
    return found ? found->position : count;
}

static Cell value_cell(RowEncoder *encoder, ColumnEncoder *own, const Feature *feature, Datum value)
{
    if (feature->kind == FEATURE_NUMBER)
        return bounded_cell(feature, &own->type.number,
                            number_from_datum(&own->type.number, value));
    PublicLabel label = label_of(&own->type, value);
    if (feature->kind == FEATURE_PRIVATE_LABELS)
        return private_cell(encoder, label.text, label.length);
    return (Cell){.key = public_position(own, feature->label_count, label, value)};
}

static void encode_gap(RowEncoder *encoder, ColumnEncoder *own, const Datum *values,
                       const bool *nulls, Cell *cells)
{
    const Column *column = own->column;
    const Feature *features = encoder->schema->features;
    const ColumnEncoder *anchor = &encoder->columns[column->anchor];
    double start =
        nulls[anchor->input] ? NAN : number_from_datum(&anchor->type.number, values[anchor->input]);
    cells[column->feature] = null_cell(encoder, &features[column->feature]);
    if (column->lone_feature != NONE)
        cells[column->lone_feature] = CELL_NULL;
    if (nulls[own->input])
        return;

    double number = number_from_datum(&own->type.number, values[own->input]);
    if (isfinite(start)) {
        Gap gap = gap_between(&anchor->type.number, &own->type.number, column->precedes);
        cells[column->feature] =
            number_cell(&features[column->feature], gap_measure(&gap, start, number));
    } else if (column->lone_feature != NONE) {
        cells[column->lone_feature] = number_cell(&features[column->lone_feature], number);
    }
}

static bool is_one(const ColumnEncoder *encoder, Datum value)
{
    const NumberFormat *format = &encoder->type.number;
    if (!is_number(format))
        return DatumGetBool(value);
    return number_from_datum(format, value) == number_from_datum(format, encoder->one);
}

void row_encoder_encode(RowEncoder *encoder, const Datum *values, const bool *nulls, Intake *intake,
                        Cell *cells)
{
    const Schema *schema = encoder->schema;
    encoder->intake = intake;
    encoder->caller_memory = MemoryContextSwitchTo(encoder->row_memory);
    /* What a one-hot group is left with if none of its columns holds 1. */
    for (int i = 0; i < schema->feature_count; i++)
        cells[i].key = schema->features[i].label_count;

    for (int i = 0; i < schema->column_count; i++) {
        ColumnEncoder *own = &encoder->columns[i];
        const Column *column = own->column;
        if (column->feature == NONE)
            continue;
        const Feature *feature = &schema->features[column->feature];
        Cell *cell = &cells[column->feature];
        if (column->treatment == TREATMENT_GAP) {
            encode_gap(encoder, own, values, nulls, cells);
        } else if (column->treatment == TREATMENT_ONE_HOT) {
            if (!nulls[own->input] && is_one(own, values[own->input]))
                cell->key = own->one_hot_position;
        } else if (nulls[own->input]) {
            *cell = null_cell(encoder, feature);
        } else if (column_is_modelled(column)) {
            *cell = value_cell(encoder, own, feature, values[own->input]);
        } else {
            cell->key = 0;
        }
    }
    MemoryContextSwitchTo(encoder->caller_memory);
    MemoryContextReset(encoder->row_memory);
}
