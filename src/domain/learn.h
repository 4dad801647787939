/* The private domain stage: learns ranges, categories, NULL rates and modes. */
#pragma once

#include "domain/domain.h"
#include "domain/feature.h"
#include "privacy/curator.h"

typedef struct LearntDomains {
    Domain *domains; /* one per feature */
    double rows;     /* the best estimate of the held rows, from all noisy counts; at least 0 */
} LearntDomains;

/* The most thresholded histograms that the stage takes, which the BudgetPlan must allow for. */
int count_searches(const Feature *features, int feature_count);

/*
 * Spends at most `share` of the curator's remaining budget, or a share that suits the table if that
 * is 0. Leaves every feature coded by its modes.
 */
LearntDomains learn_domains(Curator *curator, const Feature *features, int feature_count,
                            double share);
