#include "methods/graphical/candidates.h"

#include <math.h>

#include "base/common.h"

/* Limits on cells come from one ladder, so that later rounds meet the same marginals again. */
#define LEAST_CELLS 4
#define CELLS_RATIO 2
#define MOST_CELLS 4096
#define MAX_CELLS_OF_ALL_PAIRS 16e6
/* The least mean count of a marginal's cells, in units of the noise. */
#define LEAST_SIGNAL_OF_ONLY_SIZE 1.4
#define LEAST_SIGNAL_OF_FINEST_SIZE 0.5
#define MAX_THIRD_BINS 16

Candidates candidates_new(Graphical *model, double target_weight, int pair_sizes)
{
    const Training *training = model->training;
    return (Candidates){model,
                        {training->curator, model->log, training->target_feature, target_weight},
                        pair_sizes,
                        .max_model_size = INFINITY,
                        .max_known = INFINITY};
}

void candidates_restart(Candidates *candidates, double cost)
{
    selection_restart(&candidates->selection, cost);
    const Training *training = candidates->model->training;
    double signal =
        candidates->pair_sizes == 1 ? LEAST_SIGNAL_OF_ONLY_SIZE : LEAST_SIGNAL_OF_FINEST_SIZE;
    double cells = fmin(training->rows / (signal * (candidates->selection.noise + 1)), MOST_CELLS);
    int features = training->feature_count;
    cells = fmin(cells, 2 * MAX_CELLS_OF_ALL_PAIRS / features / features);
    for (candidates->max_cells = LEAST_CELLS; candidates->max_cells * CELLS_RATIO <= cells;)
        candidates->max_cells *= CELLS_RATIO;
}

bool candidate_fits(const Candidates *candidates, const Marginal *marginal)
{
    return marginal->axis_count == 1 || isinf(candidates->max_model_size) ||
           junction_size_with(&candidates->model->junction, marginal) <= candidates->max_model_size;
}

static void add(Candidates *candidates, Marginal marginal, const Marginal *known,
                const float *probabilities)
{
    Selection *selection = &candidates->selection;
    marginal_sort(&marginal);
    bool is_affordable = marginal.axis_count == 1 ||
                         selection->known.size < candidates->max_known ||
                         key_table_find(&selection->known, marginal_key(&marginal)) >= 0;
    if (is_affordable && candidate_fits(candidates, &marginal))
        selection_add(selection, &marginal,
                      graphical_rebin(candidates->model, known, probabilities, &marginal));
}

void add_single(Candidates *candidates, int feature)
{
    const Graphical *model = candidates->model;
    Marginal modes = {1, {{feature, model->log->domains[feature].mode_count}}};
    add(candidates, modes, &model->terms[feature],
        model->field->probabilities + model->field->terms[feature].start);
}

static void release_joints(float **joints)
{
    deallocate(joints[0]);
    deallocate(joints);
}

void add_pairs(Candidates *candidates, int feature, const int *partners, int partner_count)
{
    const Graphical *model = candidates->model;
    const Axis *axes = model->junction.axes;
    float **joints = field_joints(model->field, feature, &(Scope){1, {axes[feature]}});
    for (const int *partner = partners; partner < partners + partner_count; partner++) {
        Marginal known = {2, {axes[*partner], axes[feature]}};
        int pair[] = {LESSER(feature, *partner), GREATER(feature, *partner)};
        double limit = candidates->max_cells;
        for (int size = 0; size < candidates->pair_sizes && limit >= LEAST_CELLS; size++) {
            Marginal marginal = marginal_within(model->resolutions, pair, 2, limit);
            add(candidates, marginal, &known, joints[*partner]);
            while (limit >= marginal_cells(&marginal))
                limit /= CELLS_RATIO;
        }
    }
    release_joints(joints);
}

void add_triples(Candidates *candidates, int term, double pair_cells, const int *thirds,
                 int third_count)
{
    const Graphical *model = candidates->model;
    const Axis *measured = model->terms[term].axes;
    Marginal pair = marginal_within(
        model->resolutions, (int[]){measured[0].feature, measured[1].feature}, 2, pair_cells);
    for (int i = 0; i < 2; i++)
        pair.axes[i] = measured[i].size < pair.axes[i].size ? measured[i] : pair.axes[i];

    Scope anchor = marginal_scope(&pair);
    float **joints = field_joints(model->field, term, &anchor);
    for (const int *third = thirds; third < thirds + third_count; third++) {
        if (scope_find(&anchor, *third) >= 0)
            continue;
        Marginal known = {3, {model->junction.axes[*third], pair.axes[0], pair.axes[1]}};
        Marginal marginal = known;
        double max_bins = candidates->max_cells / marginal_cells(&pair);
        const Resolutions *own = &model->resolutions[*third];
        marginal.axes[0] = own->axes[resolution_within(own, fmin(max_bins, MAX_THIRD_BINS))];
        add(candidates, marginal, &known, joints[*third]);
    }
    release_joints(joints);
}
