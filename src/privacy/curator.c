#include "privacy/curator.h"

#include <math.h>

#include "base/common.h"
#include "privacy/accountant.h"
#include "privacy/normal.h"
#include "privacy/state.h"

/* Past this, DP-SGD's noise hardly matters, so the rest is left to other mechanisms. */
#define MAX_SGD_COST 36

static void add_allowance(Allowance *sum, double scale, Allowance addend)
{
    sum->cost += scale * addend.cost;
    sum->delta += scale * addend.delta;
    sum->lone_label_risk += scale * addend.lone_label_risk;
}

static double count_sigma(const Curator *curator)
{
    return curator_noise(curator, COUNT_SHARE * curator->granted);
}

Curator *curator_open(Budget *budget, double share, int max_rows_per_unit, int feature_count)
{
    require_proper_use(share > 0 && share <= 1 && budget->left.cost > 0 && max_rows_per_unit >= 1,
                       "a curator has some budget, and a unit some rows");
    Curator *curator = ALLOCATE(Curator, 1);
    curator->budget = budget;
    curator->max_rows_per_unit = max_rows_per_unit;
    add_allowance(&curator->left, share, budget->left);
    add_allowance(&budget->left, -1, curator->left);
    curator->granted = curator->left.cost;
    curator->labels = label_store_open(budget->secret);
    curator->rows = (CodedRows){
        .feature_count = feature_count,
        .cells = ALLOCATE(Cell *, feature_count),
        .modes = ALLOCATE(uint8_t *, feature_count),
        .mode_counts = ALLOCATE(int, feature_count),
    };
    /* Drawn now because the intake needs it early. Rounding it is rounding the noisy count. */
    secret_normals(budget->secret, &curator->count_noise, 1);
    curator->count_noise = rint(curator->count_noise * count_sigma(curator));
    return curator;
}

Budget *curator_budget(const Curator *curator)
{
    return curator->budget;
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

/*
 * Sets the thresholds by the chance that one label of a single unit may have of passing, for at
 * most this delta. A feature has at most one such label per held row. `rows` is padded so that the
 * mean of (held rows / rows), over the count's noise, is below 1 at any size.
 */
static void set_thresholds(Curator *curator, int features, double max_delta)
{
    double unit_rows = curator->max_rows_per_unit;
    double rows =
        curator->holding_rate * (curator->source_rows + 2 * count_sigma(curator)) + unit_rows;
    double delta = fmin(max_delta, curator->left.lone_label_risk * unit_rows / rows);
    curator->threshold_sigmas = normal_tail_point(delta / (features * unit_rows));
    curator->left.delta -= delta;
    curator->left.lone_label_risk = 0;
}

static void set_sgd_noise(Curator *curator, double share)
{
    double cost = fmin(share * curator->left.cost, MAX_SGD_COST);
    SgdRun *sgd = &curator->sgd;
    sgd->noise_multiplier = accountant_noise_multiplier(sgd->sampling_rate, (int)sgd->steps,
                                                        sqrt(cost), curator->left.delta);
    curator->left.cost -= cost;
    curator->left.delta = 0;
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
    curator->sgd = (SgdRun){plan.sgd_sampling_rate, 0, steps};
    if (!curator_is_private(curator))
        return;
    if (plan.thresholded_features > 0)
        set_thresholds(curator, plan.thresholded_features, curator->left.delta / (steps ? 2 : 1));
    if (steps > 0)
        set_sgd_noise(curator, plan.sgd_share);
}

double curator_remaining(const Curator *curator)
{
    return fmax(curator->left.cost, 0);
}

double curator_noise(const Curator *curator, double cost)
{
    return curator_is_private(curator) ? curator->max_rows_per_unit / sqrt(cost) : 0;
}

double curator_noise_multiplier(const Curator *curator)
{
    return curator->sgd.noise_multiplier;
}

void curator_close(Curator *curator)
{
    if (curator->prior) {
        Budget *unlimited = curator->prior->budget;
        curator_close(curator->prior);
        budget_close(unlimited);
    }
    add_allowance(&curator->budget->left, 1, curator->left);
    label_store_close(curator->labels);
    for (int feature = 0; feature < curator->rows.feature_count; feature++) {
        deallocate(curator->rows.cells[feature]);
        deallocate(curator->rows.modes[feature]);
    }
    deallocate(curator->rows.unit_starts);
    deallocate(curator->lots);
    deallocate(curator->sample);
    deallocate(curator->batch);
    deallocate(curator);
}
