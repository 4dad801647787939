/* The privacy loss distribution of DP-SGD composed with a Gaussian mechanism. */
#pragma once

/* `steps` Poisson-subsampled Gaussian mechanisms, and one of Gaussian differential privacy `mu`. */
typedef struct Composition {
    double sampling_rate;
    double noise_multiplier;
    double steps;
    double mu;
} Composition;

/*
 * An upper bound on delta at this epsilon, for both adding and removing a unit. It is tight where
 * the result is near `expected_delta`, and sound everywhere.
 */
double composition_delta(Composition composition, double epsilon, double expected_delta);
