/* One feature's side of the domain stage, which runs in rounds so that budget can follow need. */
#pragma once

#include "domain/domain.h"
#include "domain/feature.h"
#include "domain/noisy.h"
#include "privacy/histograms.h"

#define ROUNDS 5

typedef struct Survey {
    Curator *curator;
    const Feature *feature;
    int index;
    double risk;     /* the chance allowed of keeping a range, NULL or rare tail that is empty */
    NoisyCount rows; /* at least 1 */
    /* The rows as counted directly. Unlike `rows`, it shares no noise with any feature's counts. */
    NoisyCount counted;
    /* The error to expect in this feature's shape, in units of the noise on one count. */
    double difficulty;
    bool is_finished; /* it needs no more rounds */
    double spent;
    double allowance; /* what is left to spend in this round and all later ones */
    void *state;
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

extern const SurveyMethod NUMBER_SURVEY, LABEL_SURVEY;

/* The noise on a count at this cost. Never quite zero, so that variances can be divided by. */
double survey_noise(const Survey *survey, double cost);
double survey_cost(const Survey *survey, double noise);

void survey_charge(Survey *survey, double cost);

/* A histogram, paid from the allowance. */
NoisyCount *survey_measure(Survey *survey, Binning binning, double cost);

/* The weight of a bin that holds this many of its mode's rows. */
uint32_t bin_weight(double count, double mode_count);

/* A mode with one bin. */
DomainMode single_mode(Bin bin, NoisyCount rows);
