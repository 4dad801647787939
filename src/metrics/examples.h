/* Turns rows into features and classes. */
#pragma once

#include "base/blas.h"
#include "metrics/table.h"

#define NO_TARGET (-1)
#define MAX_CLASSES 32

typedef struct Examples {
    Matrix features;
    int *classes; /* [row] */
    int class_count;
} Examples;

/*
 * Trains, and returns [test row][class] probabilities. Unless `importance` is NULL, adds to it how
 * much each feature was used, and there need be no test rows.
 */
typedef Matrix (*Learner)(const Examples *training, Matrix test, double *importance);

/* A copy of `features` in the units in which `fitted` has mean 0 and variance 1. */
Matrix standardised(Matrix features, Matrix fitted);

void examples_free(Examples *examples);

typedef struct ColumnEncoding ColumnEncoding;

typedef struct Encoding {
    ColumnEncoding *columns;
    int target;
    KeyTable classes; /* of cell_bits */
    int width;
    int *column_of_feature;
} Encoding;

/* Learns units and category lists, but nothing about how the target depends on them. */
Encoding choose_encoding(const Table *real, int target);

/* At most `limit` rows, in random order, leaving out those whose target is not a real class. */
Examples encode_examples(const Encoding *encoding, const Table *table, int limit);
