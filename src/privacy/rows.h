/* The real rows themselves. Only privacy/ and methods that are not private may include this. */
#pragma once

#include "privacy/cell.h"
#include "privacy/curator.h"

typedef struct CodedRows {
    size_t row_count;
    int feature_count;
    Cell **cells;     /* [feature][row] */
    uint8_t **modes;  /* [feature][row]; NULL for a feature that is not coded yet */
    int *mode_counts; /* [feature] */
    size_t unit_count;
    /* Unit u has the rows from unit_starts[u] to before unit_starts[u + 1]. NULL: one row each. */
    size_t *unit_starts;
} CodedRows;

/* For the mechanisms in privacy/. */
const CodedRows *curator_coded_rows(const Curator *curator);

/* For methods that are not private. Faults unless epsilon is infinite. */
const CodedRows *curator_unprotected_rows(const Curator *curator);

/* The first row of a unit; for unit_count, the end of the last one. */
static inline size_t unit_start(const CodedRows *rows, size_t unit)
{
    return rows->unit_starts ? rows->unit_starts[unit] : unit;
}

/* The most rows that one unit has. Public. */
int curator_max_rows_per_unit(const Curator *curator);
