/* Solves a run of DP-SGD for its epsilon or for its noise. Every answer errs toward more privacy.
 */
#pragma once

#include "privacy/losses.h"

/* The range in which the accountant is tested. */
#define MIN_DELTA 1e-12
#define MIN_NOISE_MULTIPLIER 0.05
#define MAX_SGD_STEPS 10000000

/* Fails, with a hint, unless the accountant can work at this delta. */
void check_delta(double delta);

double accountant_epsilon(SgdRun run, double delta);

/* The least noise multiplier at which the run stays within the Gaussian budget (mu, delta). */
double accountant_noise_multiplier(double sampling_rate, int steps, double mu, double delta);
