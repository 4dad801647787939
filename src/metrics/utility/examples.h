/* Turns rows into features and classes. */
#pragma once

#include "metrics/table.h"
#include "metrics/utility/learners.h"

#define NO_TARGET (-1)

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
