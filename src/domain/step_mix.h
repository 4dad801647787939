/* Which steps a feature's values are multiples of: whole numbers, cents, days, or a mixture. */
#pragma once

#include "domain/survey.h"

typedef struct StepMix {
    int count; /* at least 1 */
    /* Finest first. */
    double steps[MAX_STEPS + 1];
    double shares[MAX_STEPS + 1];
} StepMix;

/* The feature's own step: 1, or 0 for floats. */
StepMix plain_steps(const Feature *feature);

/* Measures the mixture among the `rows` that lie in ranges, for at most this cost. */
StepMix measure_steps(Survey *survey, Binning filter, double rows, double max_cost);
