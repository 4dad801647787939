/*
 * The only ways out for anything computed from real rows. Each charges the curator, adds the noise
 * and records the mechanism. The caller answers for the sensitivity: the most that adding or
 * removing one whole unit can change the input. Only privacy/ may include this.
 *
 * A `purpose` is a few plain words for the model's list of mechanisms.
 */
#pragma once

#include "privacy/curator.h"

/* Gaussian mechanism, on a count that a unit changes by at most max_rows_per_unit. */
double release_count(Curator *curator, double rows);

/* Gaussian mechanism, in place, with noise of sensitivity / sqrt(cost). Sensitivity is in L2. */
void release_gaussian(Curator *curator, const char *purpose, double *values, size_t count,
                      double sensitivity, double cost);

/* Exponential mechanism, `picks` times without replacement. Sensitivity is that of any one score.
 */
void release_choices(Curator *curator, const char *purpose, const double *scores, int count,
                     double sensitivity, double cost, int picks, int *chosen);

typedef struct KeyCount {
    uint64_t key;
    double count;
} KeyCount;

typedef struct FrequentKeys {
    KeyCount *passed; /* in the order of the keys, which is secret */
    int count;
    double null_count;
} FrequentKeys;

double release_threshold(const Curator *curator, double cost);

/*
 * Thresholded Gaussian histogram of keys, of which equal ones are adjacent, with one more bin that
 * has no threshold. A unit has at most max_rows_per_unit different keys, and that is also the
 * greatest length, in L2, of its counts of keys and nulls.
 */
FrequentKeys release_frequent_keys(Curator *curator, const uint64_t *keys, size_t key_count,
                                   size_t null_count, double cost);

/* Ascending unit numbers. Its size is as secret as its members. Valid until the next draw. */
typedef struct Batch {
    const size_t *units;
    size_t count;
} Batch;

/* Starts a step of DP-SGD: takes each unit independently, at the planned rate. */
Batch draw_batch(Curator *curator);

/* Clip each unit's gradient to this norm: the rest of 1 is room for rounding. */
#define GRADIENT_CLIP 0.999F

/* Ends the step: adds noise, in place, to the whole gradient sum, whose L2 sensitivity is 1. */
void release_gradient(Curator *curator, double *sum, size_t count);

/* For each unit a secret part below `part_count`, uniform and independent of all others. Free. */
int *draw_parts(Curator *curator, int part_count);
