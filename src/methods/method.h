/* What a synthesizer must provide, and the pipeline that all of them share. */
#pragma once

#include "methods/settings.h"
#include "model/model.h"
#include "privacy/curator.h"

/* All that a method is given. The features are already coded inside the curator. */
typedef struct Training {
    Curator *curator;
    const Settings *settings;
    BudgetPlan plan;
    const Domain *domains;
    int feature_count;  /* at least 1 */
    int target_feature; /* or -1 */
    double rows;        /* noisy count of the held rows, at least 1 */
    uint64_t seed;      /* for public randomness */
} Training;

typedef struct Method {
    const char *name;
    bool is_private;
    /* Sets the plan's DP-SGD fields from the first noisy count; NULL for a method without DP-SGD.
     */
    BudgetPlan (*plan)(const Settings *settings, double rows, int feature_count);
    /* Spends all that remains, and sets the model's network and parameters. */
    void (*fit)(const Training *training, Model *model);
} Method;

/* Ends with NULL. */
extern const Method *const METHODS[];

/* Fails, listing the methods, if there is none of that name. */
const Method *find_method(const char *name);

/* Reports how much of `fit` is done, and checks for cancel. */
void report_fit_progress(double fraction);

/* From a curator whose intake is closed to a whole model. */
Model *synthesize(const Method *method, Curator *curator, const Schema *schema,
                  const Settings *settings, uint64_t seed);
