/* Mechanisms on rows that have been coded as one mode per feature. */
#pragma once

#include "privacy/axes.h"
#include "privacy/histograms.h"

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
