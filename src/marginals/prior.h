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
    int weighed;
} PriorRows;

/*
 * Spends a little, into the log, on the pairs that the curator's prior takes to be most dependent.
 * NULL if there is no prior, or it is not worth following.
 */
PriorRows *tested_prior(Curator *curator, MarginalLog *log, Random *random);

/* Takes in the marginals that are new in the log. */
void weigh_prior(PriorRows *prior, const MarginalLog *log);
