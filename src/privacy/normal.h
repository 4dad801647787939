/* The standard normal distribution, and the privacy of a Gaussian mechanism. */
#pragma once

/* The probability of exceeding z. */
double normal_tail(double z);

/* The least z, rounded up, that is exceeded with at most this probability. */
double normal_tail_point(double probability);

/* The delta of mu-Gaussian differential privacy at any real epsilon. `mu` may be 0. */
double gaussian_delta(double mu, double epsilon);

/* The largest mu, rounded down, that meets (epsilon, delta). */
double gaussian_mu(double epsilon, double delta);
