/*
 * A curator holds one table's real rows, and a share of the training's budget. Code outside
 * privacy/ learns about the rows only from the mechanisms, each of which charges the curator.
 *
 * Order of use: curator_open, the intake (which pays for the noisy count), curator_calibrate, then
 * any mechanisms. Costs are in mu squared of Gaussian differential privacy, and add up.
 */
#pragma once

#include "privacy/budget.h"

typedef struct Curator Curator;

/* How the budget left after the count is to be divided. It may depend on the noisy count only. */
typedef struct BudgetPlan {
    int thresholded_features; /* how many calls of measure_labels will share the threshold delta */
    double sgd_share;         /* the share of mu squared given up for DP-SGD; 0 for none */
    double sgd_sampling_rate;
    int sgd_steps; /* at most MAX_SGD_STEPS */
} BudgetPlan;

/*
 * Takes this share, above 0 and at most 1, of what the budget has left. All curators of one budget
 * must have the same units. A unit with more rows than the cap keeps that many, chosen at random.
 */
Curator *curator_open(Budget *budget, double share, int max_rows_per_unit, int feature_count);

Budget *curator_budget(const Curator *curator);

/* Noisy counts, at least 0: of the source after the unit cap, and of the sample held of it. */
double curator_source_rows(const Curator *curator);
double curator_held_rows(const Curator *curator);
/* The share of units that is held: 1, unless the table exceeds the memory limit. Public. */
double curator_holding_rate(const Curator *curator);

/* Fixes the thresholds and the noise of DP-SGD, and pays for them in advance. */
void curator_calibrate(Curator *curator, BudgetPlan plan);

/* The cost that may still be spent; finite even when epsilon is not. Spending more is a fault. */
double curator_remaining(const Curator *curator);

/* The standard deviation of the noise on each count of a histogram bought at this cost. */
double curator_noise(const Curator *curator, double cost);

/* The standard deviation of the noise on each coordinate of a DP-SGD step's gradient sum. */
double curator_noise_multiplier(const Curator *curator);

/* Frees the rows, and gives back to the budget what was not spent. */
void curator_close(Curator *curator);
