#include "marginals/selection.h"

#include "base/common.h"
#include "marginals/prior.h"

/* A triple's error includes that of its pairs, which are cheaper to mend on their own. */
#define TRIPLE_WEIGHT 0.6
/* Dependence among features that are always given changes few of the rows that are drawn. */
#define CONTEXT_WEIGHT 0.25
/* The share of a measurement's expected L1 noise that is left in the model after the fit. */
#define NOISE_KEPT 0.45

static SealedCounts *seal_once(Selection *selection, const Marginal *marginal)
{
    int known = selection->known.size;
    int number = key_table_add(&selection->known, marginal_key(marginal));
    if (number == known) {
        if ((known & (known - 1)) == 0)
            REALLOCATE(selection->sealed, 2 * known + 1);
        selection->sealed[number] = seal_marginal(selection->curator, marginal);
    }
    return selection->sealed[number];
}

void selection_restart(Selection *selection, double cost)
{
    while (selection->count > 0)
        deallocate((float *)selection->candidates[--selection->count].estimate);
    selection->noise = curator_noise(selection->curator, cost);
}

/* Counts cannot be negative, so a nearly empty cell takes on little of its noise. */
double selection_expected_error(const Selection *selection, const float *estimate, int cells)
{
    double error = 0;
    for (int cell = 0; cell < cells; cell++)
        error += LESSER(selection->noise, estimate[cell] + selection->noise / 4);
    return NOISE_KEPT * sqrt(2 / M_PI) * error;
}

void selection_add(Selection *selection, const Marginal *marginal, float *estimate)
{
    if (selection->count == selection->capacity) {
        selection->capacity = 2 * selection->capacity + 64;
        REALLOCATE(selection->marginals, selection->capacity);
        REALLOCATE(selection->candidates, selection->capacity);
    }
    double weight = pow(TRIPLE_WEIGHT, GREATER(marginal->axis_count - 2, 0));
    for (int i = 0; i < marginal->axis_count; i++)
        if (marginal->axes[i].feature == selection->target_feature)
            weight *= selection->target_weight;
    int first_context = selection->log->first_context;
    if (first_context > 0 && marginal->axes[0].feature >= first_context)
        weight *= CONTEXT_WEIGHT;
    selection->marginals[selection->count] = *marginal;
    selection->candidates[selection->count++] = (Candidate){
        .counts = seal_once(selection, marginal),
        .estimate = estimate,
        .penalty = selection_expected_error(selection, estimate, marginal_cells(marginal)),
        .weight = weight,
    };
}

static void withdraw_overlapping(Selection *selection, const Marginal *marginal)
{
    for (int i = selection->count - 1; i >= 0; i--) {
        if (marginals_overlap(&selection->marginals[i], marginal)) {
            deallocate((float *)selection->candidates[i].estimate);
            selection->marginals[i] = selection->marginals[--selection->count];
            selection->candidates[i] = selection->candidates[selection->count];
        }
    }
}

Marginal selection_pick(Selection *selection, double cost, Eligible eligible, const void *context,
                        float **estimate)
{
    Candidate *candidates = reallocate(NULL, selection->count, sizeof *candidates);
    int *places = reallocate(NULL, selection->count, sizeof *places);
    int count = 0, pick;
    for (int i = 0; i < selection->count; i++) {
        if (!eligible || eligible(context, &selection->marginals[i])) {
            candidates[count] = selection->candidates[i];
            places[count++] = i;
        }
    }
    select_marginals(selection->curator, candidates, count, 1, cost, &pick);
    Marginal picked = selection->marginals[places[pick]];
    if (estimate)
        *estimate = duplicate(candidates[pick].estimate, marginal_cells(&picked), sizeof(float));
    deallocate(candidates);
    deallocate(places);
    withdraw_overlapping(selection, &picked);
    return picked;
}

void selection_measure(Selection *selection, const Marginal *marginal, double cost)
{
    log_measure(selection->log, selection->curator, marginal, seal_once(selection, marginal), cost);
}

int list_varying(const MarginalLog *log, int *features)
{
    int count = 0;
    features[0] = 0;
    for (int feature = 0; feature < log->feature_count; feature++)
        if (log->domains[feature].mode_count > 1)
            features[count++] = feature;
    return GREATER(count, 1);
}
