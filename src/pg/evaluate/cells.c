#include "pg/evaluate/cells.h"

#include <float.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "pg/types/numbers.h"

#define MAX_LABELS 2000
#define MAX_LABEL_BYTES 200
#define REMEMBERED_VALUES 64

struct CellReader {
    Oid type; /* under any domain */
    ColumnReading reading;
    NumberFormat format;
    double scale; /* of a date that is compared with timestamps */
    FmgrInfo output;
    bool by_value;
    /* Saves printing a boolean or an enum for each row. */
    struct {
        bool known;
        Datum value;
        double cell;
    } remembered[REMEMBERED_VALUES];
};

ColumnReading reading_of_type(Oid type)
{
    NumberFormat format = number_format(getBaseType(type), -1);
    Quantity quantity = !is_number(&format)          ? QUANTITY_NONE
                        : !format.step_microseconds  ? QUANTITY_NUMBER
                        : format.type == DATEOID     ? QUANTITY_DATE
                        : is_calendar(&format)       ? QUANTITY_TIMESTAMP
                        : format.type == INTERVALOID ? QUANTITY_INTERVAL
                                                     : QUANTITY_TIME;
    return (ColumnReading){quantity, .single_precision = format.type == FLOAT4OID,
                           .is_zoned = format.type == TIMESTAMPTZOID};
}

ColumnReading common_reading(ColumnReading first, ColumnReading second)
{
    if (first.quantity == second.quantity)
        return (ColumnReading){first.quantity, first.single_precision || second.single_precision,
                               first.is_zoned};
    if (is_on_calendar(first.quantity) && is_on_calendar(second.quantity))
        return (ColumnReading){QUANTITY_TIMESTAMP, .is_zoned = first.is_zoned};
    return (ColumnReading){QUANTITY_NONE};
}

Labels *labels_new(void)
{
    Labels *labels = palloc0(sizeof(Labels));
    labels->texts = palloc(MAX_LABELS * sizeof(char *));
    labels->memory = CurrentMemoryContext;
    return labels;
}

const char *label_of(const Labels *labels, double cell)
{
    int number = key_table_find(&labels->keys, cell_bits(cell));
    return number < 0 ? NULL : labels->texts[number];
}

/* The key is 53 bits of a hash, which a double holds exactly. */
static double key_of_text(Labels *labels, const char *text, int length)
{
    double key = (double)(int64)(hash_text(text, length) >> 11);
    if (labels && labels->keys.size < MAX_LABELS && !label_of(labels, key)) {
        MemoryContext row_memory = MemoryContextSwitchTo(labels->memory);
        labels->texts[key_table_add(&labels->keys, cell_bits(key))] =
            pnstrdup(text, pg_mbcliplen(text, length, MAX_LABEL_BYTES));
        MemoryContextSwitchTo(row_memory);
    }
    return key;
}

static double key_of_output(CellReader *reader, Datum value)
{
    const char *text = reader->type != BOOLOID ? OutputFunctionCall(&reader->output, value)
                       : DatumGetBool(value)   ? "true"
                                               : "false";
    return key_of_text(reader->reading.labels, text, strlen(text));
}

static double read_category(CellReader *reader, Datum value)
{
    if (reader->type == TEXTOID || reader->type == VARCHAROID || reader->type == BPCHAROID) {
        text *string = (text *)DatumGetPointer(value);
        if (VARATT_IS_COMPRESSED(string) || VARATT_IS_EXTERNAL(string))
            string = DatumGetTextPP(value);
        int length = VARSIZE_ANY_EXHDR(string);
        if (reader->type == BPCHAROID)
            length = bpchartruelen(VARDATA_ANY(string), length);
        return key_of_text(reader->reading.labels, VARDATA_ANY(string), length);
    }
    if (!reader->by_value)
        return key_of_output(reader, value);
    __auto_type slot = &reader->remembered[value % REMEMBERED_VALUES];
    if (!slot->known || slot->value != value) {
        slot->cell = key_of_output(reader, value);
        slot->value = value;
        slot->known = true;
    }
    return slot->cell;
}

CellReader *cell_reader_open(Oid type, ColumnReading reading)
{
    CellReader *reader = palloc0(sizeof(CellReader));
    reader->type = getBaseType(type);
    reader->reading = reading;
    reader->format = number_format(reader->type, -1);
    reader->scale =
        reader->type == DATEOID && reading.quantity == QUANTITY_TIMESTAMP ? SECS_PER_DAY : 1;
    reader->by_value = get_typbyval(type);
    Oid output;
    bool is_varlena;
    getTypeOutputInfo(type, &output, &is_varlena);
    fmgr_info(output, &reader->output);
    return reader;
}

double read_cell(CellReader *reader, Datum value)
{
    if (reader->reading.quantity == QUANTITY_NONE)
        return read_category(reader, value);
    double number =
        number_from_datum(&reader->format, value) / reader->format.steps_per_unit * reader->scale;
    if (reader->reading.single_precision && fabs(number) <= FLT_MAX)
        number = (float)number;
    /* One NaN and one zero, so that equal cells have equal bits. */
    return isnan(number) ? NAN : number + 0.0;
}
