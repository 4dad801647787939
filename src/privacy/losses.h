/* The privacy loss distribution of DP-SGD. Every bound covers both adding and removing a unit. */
#pragma once

/* `steps` Poisson-subsampled Gaussian mechanisms. */
typedef struct SgdRun {
    double sampling_rate;
    double noise_multiplier;
    double steps;
} SgdRun;

/*
 * An upper bound on delta at this epsilon. It is tight where the result is near `expected_delta`,
 * and sound everywhere.
 */
double sgd_delta(SgdRun run, double epsilon, double expected_delta);

/*
 * An upper bound on the ratio, at any epsilon, of the run's delta to that of the Gaussian budget
 * (mu, delta). If it is at most 1, the run reveals no more than that budget allows.
 */
double sgd_excess(SgdRun run, double mu, double delta);
