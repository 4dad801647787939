/* How real rows lie in memory. rows.h gives the way to them. */
#pragma once

#include <stddef.h>

#include "privacy/cell.h"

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

/* The first row of a unit; for unit_count, the end of the last one. */
static inline size_t unit_start(const CodedRows *rows, size_t unit)
{
    return rows->unit_starts ? rows->unit_starts[unit] : unit;
}
