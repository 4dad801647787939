#include "privacy/curator.h"

#include <math.h>

#include "base/common.h"
#include "privacy/accountant.h"
#include "privacy/normal.h"
#include "privacy/state.h"

#define MIN_EPSILON 0.001
#define MAX_EPSILON 1e6
/* The share of epsilon that pays for the row count. */
#define COUNT_SHARE 0.01
/* The most that thresholds may take of delta. */
#define THRESHOLD_SHARE 0.5
/* The chance, per training, that any label held by a single unit is released. */
#define LONE_LABEL_RISK 1e-4
/* What a non-private training has to divide among its measurements. */
#define NOMINAL_BUDGET 1e6

void require_proper_use(bool condition, const char *rule)
{
    if (!condition)
        fail(FAULT_INTERNAL, NULL, "privacy rule broken: %s", rule);
}

void guarantee_check(Guarantee guarantee)
{
    if (guarantee.max_rows_per_unit < 1)
        fail(FAULT_INVALID_ARGUMENT, "Set it to the number of rows that most units stay within.",
             "max_rows_per_unit must be at least 1, not %d", guarantee.max_rows_per_unit);
    if (guarantee.epsilon == INFINITY)
        return;
    if (!(guarantee.epsilon >= MIN_EPSILON && guarantee.epsilon <= MAX_EPSILON))
        fail(FAULT_INVALID_ARGUMENT, "Usual values are 0.5 to 10; smaller is more private.",
             "epsilon must be between %g and %.0f, not %g", MIN_EPSILON, MAX_EPSILON,
             guarantee.epsilon);
    check_delta(guarantee.delta);
}

Curator *curator_open(Guarantee guarantee, int feature_count)
{
    guarantee_check(guarantee);
    Curator *curator = ALLOCATE(Curator, 1);
    curator->guarantee = guarantee;
    curator->secret = secret_open();
    curator->labels = label_store_open(curator->secret);
    curator->rows = (CodedRows){
        .feature_count = feature_count,
        .cells = ALLOCATE(Cell *, feature_count),
        .modes = ALLOCATE(uint8_t *, feature_count),
        .mode_counts = ALLOCATE(int, feature_count),
    };
    /* Drawn now because the intake needs it early. The difference is discrete Laplace. */
    double scale = curator_count_scale(curator);
    curator->count_noise =
        secret_geometric(curator->secret, scale) - secret_geometric(curator->secret, scale);
    return curator;
}

bool curator_is_private(const Curator *curator)
{
    return isfinite(curator->guarantee.epsilon);
}

double curator_count_scale(const Curator *curator)
{
    return curator->guarantee.max_rows_per_unit / (COUNT_SHARE * curator->guarantee.epsilon);
}

double curator_source_rows(const Curator *curator)
{
    return curator->source_rows;
}

double curator_held_rows(const Curator *curator)
{
    return curator->source_rows * curator->holding_rate;
}

double curator_holding_rate(const Curator *curator)
{
    return curator->holding_rate;
}

int curator_max_rows_per_unit(const Curator *curator)
{
    return curator->guarantee.max_rows_per_unit;
}

const CodedRows *curator_coded_rows(const Curator *curator)
{
    return &curator->rows;
}

const CodedRows *curator_unprotected_rows(const Curator *curator)
{
    require_proper_use(!curator_is_private(curator), "a private training never shows its rows");
    return &curator->rows;
}

/*
 * Sets the thresholds by the chance that one label of a single unit may have of passing, and
 * returns the delta that this costs. A feature has at most one such label per held row. `rows` is
 * padded so that the mean of (held rows / rows), over the count's noise, is below 1 at any size.
 */
static double set_thresholds(Curator *curator, int features)
{
    if (features == 0)
        return 0;
    double unit_rows = curator->guarantee.max_rows_per_unit;
    double rows =
        curator->holding_rate * (curator->source_rows + 2 * curator_count_scale(curator)) +
        unit_rows;
    double delta =
        fmin(THRESHOLD_SHARE * curator->guarantee.delta, LONE_LABEL_RISK * unit_rows / rows);
    curator->threshold_sigmas = normal_tail_point(delta / (features * unit_rows));
    return delta;
}

void curator_calibrate(Curator *curator, BudgetPlan plan)
{
    require_proper_use(curator->counted && !curator->calibrated, "calibrate once, after the count");
    int steps = plan.sgd_share > 0 ? plan.sgd_steps : 0;
    require_proper_use(steps == 0 || (steps > 0 && steps <= MAX_SGD_STEPS && plan.sgd_share <= 1 &&
                                      plan.sgd_sampling_rate > 0 && plan.sgd_sampling_rate <= 1),
                       "the plan for DP-SGD is in range");
    curator->calibrated = true;
    curator->thresholds_left = plan.thresholded_features;
    if (!curator_is_private(curator)) {
        curator->composition =
            (Composition){plan.sgd_sampling_rate, 0, steps, sqrt(NOMINAL_BUDGET)};
        curator->remaining = NOMINAL_BUDGET;
        return;
    }

    /* A table with the unit gives an output free of its labels 1 - threshold_delta as often. */
    double threshold_delta = set_thresholds(curator, plan.thresholded_features);
    double epsilon = curator->guarantee.epsilon * (1 - COUNT_SHARE) + log1p(-threshold_delta);
    curator->composition =
        accountant_calibrate(plan.sgd_sampling_rate, steps, plan.sgd_share, epsilon,
                             curator->guarantee.delta - threshold_delta);
    curator->remaining = curator->composition.mu * curator->composition.mu;
}

double curator_remaining(const Curator *curator)
{
    return fmax(curator->remaining, 0);
}

double curator_noise(const Curator *curator, double cost)
{
    return curator_is_private(curator) ? curator->guarantee.max_rows_per_unit / sqrt(cost) : 0;
}

double curator_noise_multiplier(const Curator *curator)
{
    return curator->composition.noise_multiplier;
}

char *curator_mechanisms(const Curator *curator)
{
    return record_json(curator_is_private(curator) ? &curator->record : &(Record){0});
}

void curator_close(Curator *curator)
{
    secret_close(curator->secret);
    label_store_close(curator->labels);
    for (int feature = 0; feature < curator->rows.feature_count; feature++) {
        deallocate(curator->rows.cells[feature]);
        deallocate(curator->rows.modes[feature]);
    }
    deallocate(curator->rows.unit_starts);
    deallocate(curator->batch);
    deallocate(curator);
}
