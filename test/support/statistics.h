/* Statistical assertions. Each has a false-alarm rate under 1e-8. */
#pragma once

#include "support/unit.h"

/* Six standard errors: 2e-9 for a normal statistic. */
#define assert_estimate(value, expected, standard_error)                                           \
    assert_near(value, expected, 6 * (standard_error))

#define assert_frequency(hits, trials, probability)                                                \
    assert_estimate((double)(hits) / (trials), probability,                                        \
                    sqrt((probability) * (1 - (probability)) / (trials)))

/* Pearson's test, with Laurent and Massart's bound on the tail of chi-squared at exp(-20). */
static inline void assert_distribution(const long *hits, const double *probabilities, int bins)
{
    double trials = 0, statistic = 0;
    for (int bin = 0; bin < bins; bin++)
        trials += (double)hits[bin];
    for (int bin = 0; bin < bins; bin++) {
        double expected = trials * probabilities[bin];
        assert_between(expected, 20, INFINITY);
        statistic += pow((double)hits[bin] - expected, 2) / expected;
    }
    assert_between(statistic, 0, bins + 2 * sqrt(20.0 * bins) + 40);
}
