#include "methods/method.h"

#include <math.h>

#include "base/common.h"
#include "domain/learn.h"
#include "marginals/prior.h"
#include "model/ordering.h"

/* Typical shares of the training time that are over when each stage starts. */
#define DOMAIN_START 0.1
#define FIT_START 0.15
#define FIT_END 0.85
/* Between a network's hidden layers. Training holds about a dozen floats for each. */
#define MAX_HIDDEN_WEIGHTS 1200000
/*
 * For each feature. With less signal a classifier learns nothing of the target, and with more the
 * marginals learn as much.
 */
#define LEAST_REWARDED_SIGNAL 10
#define MOST_REWARDED_SIGNAL 150

extern const Method DPCTGAN, AIM, MST, PATECTGAN, CTGAN, GAN, CGAN, WGAN, ADSGAN, SMOTE, TABSYNRL,
    TABDDPM, REWARDED_DPCTGAN;

const Method *const METHODS[] = {
    &DPCTGAN, &AIM,    &MST,   &PATECTGAN, &CTGAN,   &GAN, &CGAN,
    &WGAN,    &ADSGAN, &SMOTE, &TABSYNRL,  &TABDDPM, NULL,
};

const Method *find_method(const char *name)
{
    char hint[256] = "The methods are";
    for (const Method *const *method = METHODS; *method; method++) {
        if (strcmp((*method)->name, name) == 0)
            return *method;
        strcat(strcat(strcat(hint, " "), (*method)->name), method[1] ? "," : ".");
    }
    fail(FAULT_INVALID_ARGUMENT, hint, "unknown method \"%s\"", name);
}

/* A layer of the critic reads the one before it, and one of the generator reads all before it. */
static void check_layers(const char *option, LayerWidths layers, bool reads_all)
{
    int weights = 0;
    for (int layer = 1, inputs = 0; layer < layers.count; layer++) {
        inputs = reads_all * inputs + layers.widths[layer - 1];
        weights += inputs * layers.widths[layer];
    }
    if (weights > MAX_HIDDEN_WEIGHTS)
        fail(FAULT_LIMIT_EXCEEDED, "Use fewer or narrower layers, such as [256, 256].",
             "option \"%s\" asks for %d weights between its layers, and the limit is %d", option,
             weights, MAX_HIDDEN_WEIGHTS);
}

void check_settings(const Method *method, const Settings *settings, bool has_target)
{
    if (method->needs_target && !has_target)
        fail(FAULT_INVALID_ARGUMENT,
             "Name the column to predict, as in '{\"target\": \"churned\"}'.",
             "method \"%s\" needs option \"target\"", method->name);
    check_layers("generator_layers", settings->generator_layers, true);
    check_layers("critic_layers", settings->critic_layers, false);
}

double signal_to_noise(const Curator *curator, double rows)
{
    return rows / (curator_noise(curator, curator_remaining(curator)) + 0.01);
}

void report_fit_progress(double fraction)
{
    report_progress("fitting", FIT_START + fraction * (FIT_END - FIT_START));
}

static BudgetPlan plan_budget(const Method *method, const Curator *curator, const Schema *schema,
                              const Settings *settings)
{
    BudgetPlan plan = {0};
    double rows = fmax(curator_held_rows(curator), 1);
    if (method->plan && schema->feature_count > 0)
        plan = method->plan(settings, rows, signal_to_noise(curator, rows));
    plan.thresholded_features = count_searches(schema->features, schema->feature_count);
    return plan;
}

static const Method *suited_to_target(const Method *method, const Curator *curator,
                                      const Schema *schema, const Settings *settings)
{
    /* Of several tables that are trained together, only some may have a target. */
    if (schema->target_feature < 0)
        return method->needs_target ? &DPCTGAN : method;
    double signal = signal_to_noise(curator, curator_held_rows(curator)) / schema->feature_count;
    bool reward_helps = signal > LEAST_REWARDED_SIGNAL && signal < MOST_REWARDED_SIGNAL;
    return method == &DPCTGAN && reward_helps && !settings->has_critic_share ? &REWARDED_DPCTGAN
                                                                             : method;
}

Model *synthesize(const Method *method, Curator *curator, const Schema *schema,
                  const Settings *settings, uint64_t seed)
{
    const char *name = method->name;
    method = suited_to_target(method, curator, schema, settings);
    BudgetPlan plan = plan_budget(method, curator, schema, settings);
    curator_calibrate(curator, plan);

    report_progress("learning the domain", DOMAIN_START);
    LearntDomains learnt =
        learn_domains(curator, schema->features, schema->feature_count, settings->domain_share);

    double source_rows =
        curator_holding_rate(curator) < 1 ? curator_source_rows(curator) : learnt.rows;
    Guarantee guarantee = budget_guarantee(curator_budget(curator));
    Model *model = ALLOCATE(Model, 1);
    *model = (Model){
        .method = duplicate_text(name),
        .epsilon = guarantee.epsilon,
        .delta = guarantee.delta,
        .row_count = llround(source_rows),
        .salt = seed,
        .schema = *schema,
        .domains = learnt.domains,
    };
    Training training = {
        .curator = curator,
        .settings = settings,
        .plan = plan,
        .domains = learnt.domains,
        .feature_count = schema->feature_count,
        .target_feature = schema->target_feature,
        .rows = fmax(learnt.rows, 1),
        .units = fmax(learnt.rows, 1) / fmax(curator_noise(curator, 1), 1),
        .seed = seed,
    };
    training.log = log_new(learnt.domains, schema->feature_count, training.rows);
    training.log->first_context = settings->first_context;
    training.log->prior = prior_rows_open(curator, training.log, &(Random){scramble(seed)});
    if (schema->feature_count > 0)
        method->fit(&training, model);
    if (method->is_private)
        log_export(training.log, model);
    order_hidden_states(&model->network);
    model->mechanisms = budget_mechanisms(curator_budget(curator));
    return model;
}
