/* One feature's side of the domain stage, which runs in rounds so that budget can follow need. */
#pragma once

#include "domain/domain.h"
#include "domain/drift.h"
#include "domain/feature.h"
#include "domain/noisy.h"
#include "privacy/histograms.h"

#define ROUNDS 5
/* A search is not aimed at values that hold a smaller share of the rows. */
#define LEAST_VALUE_SHARE 1e-4

typedef struct Survey {
    Curator *curator;
    const Feature *feature;
    int index;

    /* Set by the stage. */
    double risk;       /* the chance allowed of keeping a range, NULL or rare tail that is empty */
    NoisyCount rows;   /* at least 1 */
    double strength;   /* the rows over the noise, were the budget divided evenly among features */
    double claim_cost; /* what a feature of difficulty 1 gets in all */
    double max_request;
    double sampling_rate; /* of the units that its histograms see; 1 for all */
    double grant;         /* what came of the last round's request */
    double allowance; /* what is left to spend in this round and all later ones, with the grant */

    /* Set by the survey. */
    double difficulty; /* the error to expect in its shape, in units of the noise on one count */
    double request;    /* a cost that it asks for in the next round, beyond its share */
    bool is_finished;  /* it needs nothing more than it requests */
    double spent;      /* apart from grants */
    void *state;

    const struct SurveyMethod *method;
    struct Survey *echo; /* or NULL */
    Domain echoed;       /* of an echo: set when its original is coded */

    int unforeseen_bin; /* if not 0, one for which the prior does not speak */
    Drift drift;        /* from the prior, if there is one */
    double prior_gain;  /* by how much it lowered the noise of the last histogram, less 1 */
} Survey;

typedef struct SurveyMethod {
    /* Sets the state and a first guess at the difficulty. */
    void (*open)(Survey *survey);
    /* Spends some of the allowance, and revises the difficulty. */
    void (*run_round)(Survey *survey, int round);
    /* The rows as this feature has counted them, or UNMEASURED if it may have missed some. */
    NoisyCount (*count_rows)(const Survey *survey);
    /* Codes the feature by its modes, and frees the state. */
    Domain (*close)(Survey *survey);
} SurveyMethod;

/* The noise on a count, scaled up from any sample. Never quite zero, so that variances can be
 * divided by. */
double survey_noise(const Survey *survey, double cost);
double survey_cost(const Survey *survey, double noise);

void survey_charge(Survey *survey, double cost);

/* A histogram, paid from the allowance, and pooled with any prior's. */
NoisyCount *survey_measure(Survey *survey, Binning binning, double cost);

/*
 * Spends a little on how often the filter's values repeat, and returns the cost of the search that
 * is best value, or 0. They have about these `rows`. Also sets the sum of the squared counts of the
 * values that it would find.
 */
double survey_plan_search(Survey *survey, Binning filter, double rows, double *squares);

/* A limit on modes that is `usual` for a typical table, and grows with rows times epsilon. */
int survey_mode_limit(const Survey *survey, int usual, int most);

/* The weight of a bin that holds this many of its mode's rows. */
uint32_t bin_weight(double count, double mode_count);

/* A mode with one bin. */
DomainMode single_mode(Bin bin, NoisyCount rows);

/* The mode that holds NULL, or -1. */
int echo_null_mode(const Domain *domain);

/* Codes the feature, and its echo. Cells whose mode is -1 are spread over the modes by their
 * counts. */
void survey_code(const Survey *survey, const Domain *domain, int (*mode_of)(const void *, Cell),
                 const void *context);
