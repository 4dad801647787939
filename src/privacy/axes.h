/* The shape of a marginal, which is public. */
#pragma once

#include <stdint.h>

#define MAX_AXES 5

/* A feature at some resolution. */
typedef struct Axis {
    int feature;
    int size;
    const uint8_t *bin_of_mode; /* NULL: each mode is a bin */
} Axis;

/* A table of counts, in which the last axis varies fastest. */
typedef struct Marginal {
    int axis_count;
    Axis axes[MAX_AXES];
} Marginal;

static inline int marginal_cells(const Marginal *marginal)
{
    int cells = 1;
    for (int axis = 0; axis < marginal->axis_count; axis++)
        cells *= marginal->axes[axis].size;
    return cells;
}
