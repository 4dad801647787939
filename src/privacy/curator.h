/*
 * The curator holds one training's real rows, secret noise key and budget. Code outside privacy/
 * learns about the rows only from the mechanisms, each of which charges the curator.
 *
 * Order of use: curator_open, the intake (which pays for the noisy count), curator_calibrate, then
 * any mechanisms. Costs are in mu squared of Gaussian differential privacy, and add up.
 */
#pragma once

#include "base/host.h"

typedef struct Curator Curator;

typedef struct Guarantee {
    double epsilon; /* infinite for a non-private method: no noise, and thresholds near zero */
    double delta;
    int max_rows_per_unit; /* 1 when the row is the unit */
} Guarantee;

/* How the budget left after the count is to be divided. It may depend on the noisy count only. */
typedef struct BudgetPlan {
    int thresholded_features; /* how many calls of measure_labels will share the threshold delta */
    double sgd_share;         /* the share of mu squared given up for DP-SGD; 0 for none */
    double sgd_sampling_rate;
    int sgd_steps; /* at most MAX_SGD_STEPS */
} BudgetPlan;

/* Fails, with a hint, on a guarantee that cannot be given. Call it before the charge. */
void guarantee_check(Guarantee guarantee);

Curator *curator_open(Guarantee guarantee, int feature_count);

/* Noisy counts, at least 0: of the source after the unit cap, and of the sample held of it. */
double curator_source_rows(const Curator *curator);
double curator_held_rows(const Curator *curator);
/* The share of units that is held: 1, unless the table exceeds the memory limit. Public. */
double curator_holding_rate(const Curator *curator);

/* Fixes the noise of DP-SGD and the total cost of all else, so that the whole budget is used. */
void curator_calibrate(Curator *curator, BudgetPlan plan);

/* The cost that may still be spent; finite even when epsilon is not. Spending more is a fault. */
double curator_remaining(const Curator *curator);

/* The standard deviation of the noise on each count of a histogram bought at this cost. */
double curator_noise(const Curator *curator, double cost);

/* The standard deviation of the noise on each coordinate of a DP-SGD step's gradient sum. */
double curator_noise_multiplier(const Curator *curator);

/* A JSON array of the mechanisms that ran, with all that is needed to recompute epsilon. */
char *curator_mechanisms(const Curator *curator);

/* Wipes the key and frees the rows. */
void curator_close(Curator *curator);
