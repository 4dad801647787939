/* Solves a composition for epsilon or for its noise. Every answer errs toward more privacy. */
#pragma once

#include "privacy/losses.h"

/* The range in which the accountant is tested. */
#define MIN_DELTA 1e-12
#define MIN_NOISE_MULTIPLIER 0.05
#define MAX_SGD_STEPS 10000000

/* Fails, with a hint, unless the accountant can work at this delta. */
void check_delta(double delta);

double accountant_epsilon(Composition composition, double delta);

/*
 * Fills in the noise multiplier and mu that use up (epsilon, delta). Mu squared is the part
 * 1 - sgd_share of what it would be without DP-SGD, or more if DP-SGD cannot use the rest.
 */
Composition accountant_calibrate(double sampling_rate, int steps, double sgd_share, double epsilon,
                                 double delta);
