/*
 * Picks, by the exponential mechanism, the marginals that a model fits worst, and measures them. A
 * method lists the candidates, with the counts that its model gives each.
 */
#pragma once

#include "marginals/log.h"

typedef struct Selection {
    Curator *curator;
    MarginalLog *log;
    int target_feature;   /* or -1 */
    double target_weight; /* of a marginal that holds it */
    double noise;         /* of the measurement that a pick would get */

    Marginal *marginals;
    Candidate *candidates;
    int count, capacity;

    /* Every marginal that was ever a candidate. Each takes memory, and a pass over the rows. */
    KeyTable known;
    SealedCounts **sealed;
} Selection;

/* Withdraws all candidates. The next are judged for measurements at this cost. */
void selection_restart(Selection *selection, double cost);

/* The marginal's features ascend. Takes over the estimate. */
void selection_add(Selection *selection, const Marginal *marginal, float *estimate);

typedef bool (*Eligible)(const void *context, const Marginal *marginal);

/*
 * Picks a candidate, and withdraws all that overlap it, whose error its measurement may mend.
 * `eligible` may be NULL, and must leave at least one. Hands the pick's estimate back, unless that
 * is NULL.
 */
Marginal selection_pick(Selection *selection, double cost, Eligible eligible, const void *context,
                        float **estimate);

/* Measures any marginal into the log. */
void selection_measure(Selection *selection, const Marginal *marginal, double cost);

/* The L1 error that a measurement would leave in a model that gives these counts. */
double selection_expected_error(const Selection *selection, const float *estimate, int cells);

/* The features with more than one mode, or feature 0 if there is none. Returns their number. */
int list_varying(const MarginalLog *log, int *features);
