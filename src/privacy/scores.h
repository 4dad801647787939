/*
 * Scores of candidate rules, and the mechanisms that choose among them and measure them.
 *
 * A Poisson sample of the units lends one random row each, and these stand in a secret random
 * order. A candidate's score is the sum, over the rows, of a term in [-1, 1]. The term may compare
 * the row with `other`, the row before it, which shows how two unrelated rows differ; and with
 * `twin`, the last row before it that has the same key.
 */
#pragma once

#include "privacy/tuples.h"

/*
 * A unit that joins the sample adds a term, and changes by up to 2 the term of the row to which it
 * becomes `other`. Where there are twins, it does the same to one more.
 */
#define PAIR_SENSITIVITY 3
#define TWIN_SENSITIVITY 5

/* Rows are by feature. `twin` is NULL unless the scoring has a key. */
typedef struct Neighbours {
    const Cell *row, *other, *twin;
} Neighbours;

typedef struct Scoring {
    /* It sees real values: it must be pure, and must not fail. It is clamped; NaN counts as 0. */
    double (*term)(const void *candidate, const Neighbours *rows);
    const void *candidates;
    size_t candidate_size;
    int candidate_count;
    /* Optional. Of the rows that share a key, the first `skipped`, at least 1, have no term. */
    FeatureList key;
    int skipped;
} Scoring;

typedef struct RuleScores RuleScores;

/* Draws a sample of the features that it `reads`, in which each held unit is at this rate. Free. */
RuleScores *scores_open(Curator *curator, FeatureList reads, double rate);
/* Scores more candidates, which are numbered on from the earlier ones. Free. */
void scores_add(RuleScores *scores, Scoring scoring);
void scores_close(RuleScores *scores);

/* Exponential mechanism, on score + bonus. A bonus of -INFINITY rules out its candidate. */
int choose_by_score(RuleScores *scores, const double *bonuses, double cost);

/* Gaussian mechanism, with noise of score_noise. */
double measure_score(RuleScores *scores, int candidate, double cost);
double score_noise(const RuleScores *scores, double cost);

/* Gaussian mechanism on the number of units held, with noise of 1 / sqrt(cost). */
double measure_units(Curator *curator, double cost);
