/*
 * How discovery spends. A step buys just the precision that its decision needs, up to a small cap,
 * so a large table pays next to nothing. A search picks its best candidate by the exponential
 * mechanism, confirms it by a noisy score, and ends at the first that is not confirmed.
 */
#pragma once

#include <math.h>

#include "base/text.h"
#include "discovery/probes.h"
#include "privacy/scores.h"

/* The most thresholded histograms of one discovery. */
#define MAX_THRESHOLDS 32

typedef struct Discovery {
    Curator *curator;
    Schema *schema;
    Probe *probes;
    int probe_count;
    double rows, units; /* noisy, of those held; at least 1 */
    double step_cost;   /* the most that an ordinary step pays */
    double reserve;     /* the cost that the present search must leave for later ones */
    int thresholds_left;
} Discovery;

#define FOR_EACH_PROBE(probe, discovery)                                                           \
    for (Probe * (probe) = (discovery)->probes;                                                    \
         (probe) < (discovery)->probes + (discovery)->probe_count; (probe)++)

/* A share of the rows, or a mean over them. */
typedef struct Estimate {
    double value, noise;
} Estimate;

/* Whether it lies above the level by more than noise explains. */
bool surely_above(Estimate estimate, double level);

/* Whether enough budget is left to look for one more finding, and to measure it. */
bool can_continue(const Discovery *discovery);
/* The cost of a histogram with noise of this many rows, within that of so many ordinary steps. */
double histogram_cost(const Discovery *discovery, double noise, double steps);

/* Each bin's share of the rows, with about this noise if so many ordinary steps can buy it. */
Estimate *estimate_shares(Discovery *discovery, RowBinning binning, double noise, double steps);

/* The mean term of a scoring with one candidate. */
Estimate estimate_mean(Discovery *discovery, FeatureList reads, Scoring scoring);

typedef double (*RowTerm)(const void *candidate, const Neighbours *rows);

typedef struct Search {
    Discovery *discovery;
    RuleScores *scores;
    double rate, size; /* of the sample; the size is noisy */
    int count;
    double regret; /* by how much, in the mean term, a pick may miss the best candidate */
    double noise;  /* that a confirmed mean term is to have */
} Search;

/* How many candidates can be scored in a small part of the training's time. */
double affordable_candidates(const Discovery *discovery);
/* On a sample of all the features, which is smaller where there will be more candidates. */
Search open_search(Discovery *discovery, double candidate_count);
void add_candidates(Search *search, Scoring scoring);
/*
 * Chooses by mean term plus the candidate's `preference`, which is -INFINITY for one that is ruled
 * out. NONE if all are, or if the budget is used up.
 */
int pick_candidate(Search *search, double (*preference)(const void *context, int candidate),
                   const void *context);
Estimate confirm_candidate(Search *search, int candidate);
void close_search(Search *search);

/* A preference that outweighs any score, for what the options state. */
#define STATED 100

/* A term for how much smaller `after` is than `before`: 0.2 for half, 0.5 for a sixteenth. */
static inline double shrinkage(double before, double after)
{
    /* The bits of a positive double are its logarithm, to within 0.09. */
    Cell a = {before}, b = {after};
    double bits = (double)(int64_t)(a.key - b.key) * 0x1p-52;
    return before + after < INFINITY ? bits / (fabs(bits) + 4) : 0;
}

/* The step that nearly all the column's values are multiples of, in its own steps; or 0. */
double measure_grid(Discovery *discovery, const Probe *probe);
