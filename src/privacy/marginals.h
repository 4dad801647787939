/* Mechanisms on rows that have been coded as one mode per feature. */
#pragma once

#include "privacy/histograms.h"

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

/* A marginal's exact counts, opaque outside privacy/. Counted on first use, then kept. */
typedef struct SealedCounts SealedCounts;
SealedCounts *seal_marginal(Curator *curator, const Marginal *marginal);

/* Gaussian mechanism: a noisy count for each cell, with noise of curator_noise(cost). */
double *measure_marginal(Curator *curator, SealedCounts *counts, double cost);

/* Its score is weight * (L1 distance between the true counts and the estimate - penalty). */
typedef struct Candidate {
    SealedCounts *counts;
    const float *estimate;
    double penalty;
    double weight;
} Candidate;

/* Exponential mechanism, `picks` times without replacement, at cost / picks each. */
void select_marginals(Curator *curator, const Candidate *candidates, int candidate_count, int picks,
                      double cost, int *chosen);
