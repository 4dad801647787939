/* Rows as the metrics see them, and uniform samples of them in bounded memory. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/key_table.h"

typedef enum Side {
    REAL,
    SYNTHETIC,
    SIDES,
} Side;

#define SECONDS_IN_DAY 86400.0

/* What a column's cells measure. */
typedef enum Quantity {
    QUANTITY_NONE, /* they are keys of the values' text */
    QUANTITY_NUMBER,
    QUANTITY_DATE,      /* days since 2000 */
    QUANTITY_TIMESTAMP, /* seconds since 2000 */
    QUANTITY_TIME,      /* seconds since midnight */
    QUANTITY_INTERVAL,  /* seconds */
} Quantity;

static inline bool is_on_calendar(Quantity quantity)
{
    return quantity == QUANTITY_DATE || quantity == QUANTITY_TIMESTAMP;
}

/* A table's own columns come first. Columns from elsewhere may follow, in one of three ways. */
typedef enum Origin {
    ORIGIN_OWN,
    /* Columns of the rows that it refers to. */
    ORIGIN_ANCESTOR,
    /* The number of its children in one table, and then sums over them. */
    ORIGIN_CHILD_COUNT,
    ORIGIN_CHILD_SUM,
    /* Each own column in the parent's previous row, the time since that, and the place from 1. */
    ORIGIN_PREVIOUS,
    ORIGIN_GAP,
    ORIGIN_POSITION,
} Origin;

/* A column of the comparison. */
typedef struct Variable {
    const char *name;
    bool is_number; /* false also for a number that is to be treated as a category */
    Quantity quantity;
    Origin origin;
    bool is_in_key; /* such as a line number or a year, which nobody sums */
} Variable;

/* A number that is no date, time or interval. */
static inline bool is_amount(Variable variable)
{
    return variable.is_number && variable.quantity <= QUANTITY_NUMBER;
}

/* Puts dates on the scale of timestamps, and leaves the rest alone. */
static inline double seconds_in_unit(Variable variable)
{
    return variable.quantity == QUANTITY_DATE ? SECONDS_IN_DAY : 1;
}

/* A cell is NAN when missing, else a number or the key of a category. Zero has no sign. */
typedef struct Table {
    const Variable *variables;
    int columns;
    int rows;           /* held here */
    int64_t total_rows; /* of the relation that they were drawn from */
    double *cells;      /* [row][column] */
} Table;

static inline double *table_row(const Table *table, int row)
{
    return table->cells + (size_t)row * table->columns;
}

int own_columns(const Table *table);

/* Equal for equal cells. */
static inline uint64_t cell_bits(double cell)
{
    uint64_t bits;
    memcpy(&bits, &cell, sizeof bits);
    return bits;
}

static inline double cell_of_bits(uint64_t bits)
{
    double cell;
    memcpy(&cell, &bits, sizeof cell);
    return cell;
}

/* Folds a cell into the hash of a row. */
static inline uint64_t hash_cell(uint64_t hash, double cell)
{
    return scramble(hash + GOLDEN_RATIO_BITS + cell_bits(cell));
}

/* A source asks `wants_row` once for each row, and converts only those that are wanted. */
typedef struct RowSink {
    bool (*wants_row)(struct RowSink *sink); /* NULL: every row */
    void (*take_row)(struct RowSink *sink, const double *cells);
} RowSink;

typedef struct RowSource {
    void (*scan)(struct RowSource *source, RowSink *sink);
    int64_t limit; /* the scan stops after this many rows, unless it is 0 */
} RowSource;

/* Scans once, and keeps at most `limit` rows. `observer`, if not NULL, is given every row. */
Table draw_sample(RowSource *source, const Variable *variables, int columns, int limit,
                  RowSink *observer);

/* Gives the sink every row of the source, or of the sample if that is all or there is no source. */
void replay_rows(const Table *sample, RowSource *source, RowSink *sink);

/* At most `limit` of the rows, in a random order that is the same on every call. */
Table shuffled_rows(const Table *table, int limit);

/* A column's values in ascending order, without the missing ones. */
typedef struct Numbers {
    double *values;
    int count;
} Numbers;

Numbers sorted_column(const Table *table, int column);
/* A view without the infinities. */
Numbers finite_numbers(Numbers sorted);
/* Interpolates between neighbours. There must be a value. */
double quantile(Numbers sorted, double share);
void sort_numbers(double *values, int count);

/* The expected absolute value of a normal variable with mean 0. */
static inline double mean_deviation(double variance)
{
    return sqrt(M_2_PI * variance);
}

/* Of cell_bits. Missing cells count as one more value. */
KeyTable tally_column(const Table *table, int column);

/* The positions of the `limit` largest of `size` counts, largest first. */
int *largest_counts(const int *counts, int size, int limit);

/* Why nothing can be computed from tables of these sizes, or NULL. */
const char *empty_table_reason(int64_t real_rows, int64_t synthetic_rows);
