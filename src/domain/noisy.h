/* Arithmetic on counts that carry independent Gaussian noise. */
#pragma once

#include <math.h>
#include <stdbool.h>

typedef struct NoisyCount {
    double count, variance;
} NoisyCount;

#define UNMEASURED ((NoisyCount){0, INFINITY})

static inline NoisyCount noisy_sum(NoisyCount a, NoisyCount b)
{
    return (NoisyCount){a.count + b.count, a.variance + b.variance};
}

static inline NoisyCount noisy_difference(NoisyCount a, NoisyCount b)
{
    return (NoisyCount){a.count - b.count, a.variance + b.variance};
}

/* The minimum-variance estimate from two measurements of one count. */
static inline NoisyCount noisy_pool(NoisyCount a, NoisyCount b)
{
    if (isinf(a.variance) || isinf(b.variance))
        return isinf(a.variance) ? b : a;
    double trust = a.variance / (a.variance + b.variance);
    return (NoisyCount){a.count + trust * (b.count - a.count), trust * b.variance};
}

/* How many standard deviations the count lies above zero. */
static inline double noisy_deviations(NoisyCount noisy)
{
    return noisy.count / sqrt(noisy.variance);
}

/* The threshold test: a true count of zero passes with probability `risk`. */
static inline bool noisy_passes(NoisyCount noisy, double risk)
{
    return erfc(noisy_deviations(noisy) / M_SQRT2) / 2 < risk;
}

/* Moves the counts to the nearest non-negative ones with this total, the least certain furthest. */
void fit_to_total(NoisyCount *counts, int size, NoisyCount total);
