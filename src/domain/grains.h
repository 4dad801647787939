/* Which steps a feature's values are multiples of: whole numbers, cents, days, or a mixture. */
#pragma once

#include "domain/ranges.h"

typedef struct GrainMix {
    int count; /* at least 1 */
    /* Finest first. */
    double grains[MAX_GRAINS + 1];
    double shares[MAX_GRAINS + 1];
} GrainMix;

/* The feature's own step: 1, or 0 for floats. */
GrainMix plain_grains(const Feature *feature);

/* Measures the mixture among the `rows` that lie in ranges, for at most this cost. */
GrainMix measure_grains(Survey *survey, const RangeTree *tree, double rows, double max_cost);
