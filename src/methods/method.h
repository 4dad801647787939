/* What a synthesizer must provide, and the pipeline that all of them share. */
#pragma once

#include "marginals/log.h"
#include "methods/settings.h"
#include "privacy/curator.h"

/* All that a method is given. The features are already coded inside the curator. */
typedef struct Training {
    Curator *curator;
    const Settings *settings;
    BudgetPlan plan;
    const Domain *domains;
    MarginalLog *log;   /* empty at first */
    int feature_count;  /* at least 1 */
    int target_feature; /* or -1 */
    double rows;        /* noisy count of the held rows, at least 1 */
    double units;       /* as many units as could hold those rows, and so their worth as evidence */
    uint64_t seed;      /* for public randomness */
} Training;

typedef struct Method {
    const char *name;
    bool is_private;
    bool needs_target;
    /* Plans DP-SGD from the first noisy count and its signal_to_noise; NULL if there is none. */
    BudgetPlan (*plan)(const Settings *settings, double rows, double signal);
    /* Spends all that remains, and sets the model's network. */
    void (*fit)(const Training *training, Model *model);
} Method;

/* Ends with NULL. */
extern const Method *const METHODS[];

/* Fails, listing the methods, if there is none of that name. */
const Method *find_method(const char *name);

/* Fails on options that the method cannot train with. Call it before the charge. */
void check_settings(const Method *method, const Settings *settings, bool has_target);

/* The rows over the noise on one count, were all the remaining budget spent on it. */
double signal_to_noise(const Curator *curator, double rows);

/* Reports how much of `fit` is done, and checks for cancel. */
void report_fit_progress(double fraction);

/* From a curator whose intake is closed to a whole model. */
Model *synthesize(const Method *method, Curator *curator, const Schema *schema,
                  const Settings *settings, uint64_t seed);
