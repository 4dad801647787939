/* Turns values of any type into the cells of metrics/table.h. No value makes it fail. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "metrics/table.h"

/* The text of a column's categories, as far as there is room. */
typedef struct Labels {
    KeyTable keys;
    char **texts;
    MemoryContext memory;
} Labels;

/* How a column is read from each relation that has it. */
typedef struct ColumnReading {
    Quantity quantity;
    bool single_precision; /* one side is real, so the other is rounded to match */
    bool is_zoned;         /* the real side is a timestamptz */
    Labels *labels;        /* NULL if they are not wanted */
} ColumnReading;

ColumnReading reading_of_type(Oid type);
/* What two types have in common: at the least, their text. */
ColumnReading common_reading(ColumnReading first, ColumnReading second);

Labels *labels_new(void);
/* NULL if there was no room for it. */
const char *label_of(const Labels *labels, double cell);

typedef struct CellReader CellReader;

CellReader *cell_reader_open(Oid type, ColumnReading reading);
/* May leave garbage in the current memory context. */
double read_cell(CellReader *reader, Datum value);
