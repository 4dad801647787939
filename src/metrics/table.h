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

/* A column of the comparison. */
typedef struct Variable {
    const char *name;
    bool is_number;
} Variable;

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

/* Equal for equal cells. */
static inline uint64_t cell_bits(double cell)
{
    uint64_t bits;
    memcpy(&bits, &cell, sizeof bits);
    return bits;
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
} RowSource;

/* Scans once, and keeps at most `limit` rows. `observer`, if not NULL, is given every row. */
Table draw_sample(RowSource *source, const Variable *variables, int columns, int limit,
                  RowSink *observer);

/* Gives every row to the sink: from the sample if that is the whole relation, else by a scan. */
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

/* Of cell_bits. Missing cells count as one more value. */
KeyTable tally_column(const Table *table, int column);

/* The positions of the `limit` largest of `size` counts, largest first. */
int *largest_counts(const int *counts, int size, int limit);

/* Why nothing can be computed from tables of these sizes, or NULL. */
const char *empty_table_reason(int64_t real_rows, int64_t synthetic_rows);
