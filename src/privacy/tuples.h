/* Mechanisms on several features of a row at once. */
#pragma once

#include "privacy/cell.h"
#include "privacy/curator.h"

#define MAX_TUPLE_FIELDS 8

typedef struct FeatureList {
    const int *features;
    int count;
} FeatureList;

/*
 * Like a Binning, it sees real values: it must be pure, and must not fail. `row` is by feature, and
 * holds only the features that it `reads`.
 */
typedef struct RowBinning {
    int size;
    int (*bin_of)(const void *context, const Cell *row); /* outside [0, size): counted nowhere */
    const void *context;
    FeatureList reads;
} RowBinning;

/* Gaussian mechanism: a noisy count for each bin, with noise of curator_noise(cost). */
double *measure_row_histogram(Curator *curator, RowBinning binning, double cost);

typedef struct TupleField {
    int feature;
    bool is_private_label;
    double width; /* if positive, a number counts as its range_start */
} TupleField;

/* The cell of a tuple's field. */
Cell tuple_cell(const TupleField *field, Cell cell);

typedef struct ReleasedTuple {
    /* A private label's cell is only for recognising it in a binning; never to be stored or sorted.
     */
    Cell cells[MAX_TUPLE_FIELDS];
    char *labels[MAX_TUPLE_FIELDS]; /* of the private labels that are not NULL */
    double count;
} ReleasedTuple;

typedef struct ReleasedTuples {
    ReleasedTuple *tuples; /* in an order that their labels and other cells decide */
    int count;
} ReleasedTuples;

/*
 * Thresholded Gaussian histogram of the rows' tuples, at label_threshold(cost). Every call takes
 * one of the plan's `thresholded_features`.
 */
ReleasedTuples measure_tuples(Curator *curator, const TupleField *fields, int field_count,
                              double cost);

/* Turns this number into NaN wherever the feature has it. Free. */
void blank_number(Curator *curator, int feature, double number);
