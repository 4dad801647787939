/* The real rows themselves. Only privacy/ may include this. */
#pragma once

#include "privacy/curator.h"

typedef struct CodedRows {
    size_t row_count;
    int feature_count;
    uint8_t **modes; /* [feature][row] */
    size_t unit_count;
    /* Unit u has the rows from unit_starts[u] to before unit_starts[u + 1]. NULL: one row each. */
    size_t *unit_starts;
} CodedRows;

const CodedRows *curator_coded_rows(const Curator *curator);
