/*
 * What a prior says of how features depend on each other. Its rows are first moved to the shares
 * that the source has now, and then weighed against the marginals that are measured.
 */
#pragma once

#include "base/random.h"
#include "domain/drift.h"
#include "marginals/log.h"

typedef struct PriorRows {
    int count;
    int *features; /* those that it knows anything about */
    int feature_count;
    uint8_t **modes; /* [feature][row]; NULL for the other features */

    double trust; /* of the dependence in the log, the share that it foresaw */
    double worth; /* it tells as much as a sample of this many of the source's rows */
    /* Of the marginals weighed so far, from it and from what a fit assumes without it. */
    Drift drift, drift_from_independence;
} PriorRows;

/* NULL unless the curator has a prior that knows two features. */
PriorRows *prior_rows_open(const Curator *curator, const MarginalLog *log, Random *random);

/* Measures into the log. If that has a prior, a new marginal weighs it, and is pooled with it. */
void log_measure(MarginalLog *log, Curator *curator, const Marginal *marginal, SealedCounts *sealed,
                 double cost);

/*
 * Spends a little on the pairs that the log's prior takes to be most dependent. False if there is
 * no prior, or it does not prove worth following.
 */
bool test_prior(MarginalLog *log, Curator *curator, Random *random);
