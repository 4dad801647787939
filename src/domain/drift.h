/*
 * How far a source has drifted from a prior, judged from noisy counts alone. A cell where the prior
 * expects n rows is taken to be off with a variance of about drift * n.
 */
#pragma once

#include "domain/noisy.h"

#define DRIFT_LEVELS 20

/* Starts as all zeros. */
typedef struct Drift {
    double log_likelihoods[DRIFT_LEVELS];
} Drift;

/* Noisy counts, beside those that the prior expects. */
typedef struct Forecast {
    NoisyCount *counts;
    const double *expected;
    int size;
    NoisyCount rows; /* the total that `expected` was scaled to */
    double weight;   /* the rows that one of the prior's stands for */
} Forecast;

void drift_observe(Drift *drift, Forecast forecast);

/* The geometric mean of what the counts so far allow. */
double drift_estimate(const Drift *drift);

/*
 * Moves each count towards the prior's, as far as noise explains their difference. A measurement
 * that is only this share of all that its cells will get takes only that share of the prior.
 */
void drift_pool(const Drift *drift, Forecast forecast, double share);

/*
 * The same for values that all drift alike, given as their noisy differences from the prior's.
 * Returns the share of the noise's variance that is left.
 */
double shrink_errors(double *errors, int count, double variance);
