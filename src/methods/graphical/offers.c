#include "methods/graphical/offers.h"

#include <math.h>
#include <stdlib.h>

#include "base/common.h"
#include "base/random.h"

/* Limits on cells come from one ladder, so that later rounds meet the same marginals again. */
#define LEAST_CELLS 4
#define CELLS_RATIO 2
#define MOST_CELLS 4096
#define MAX_CELLS_OF_ALL_PAIRS 16e6
/* The least mean count of a marginal's cells, in units of the noise. */
#define LEAST_SIGNAL_OF_ONLY_SIZE 1.4
#define LEAST_SIGNAL_OF_FINEST_SIZE 0.5
/* A triple's error includes that of its pairs, which are cheaper to mend on their own. */
#define TRIPLE_WEIGHT 0.75
#define MAX_THIRD_BINS 16
/* The share of a measurement's expected L1 noise that is left in the model after the fit. */
#define NOISE_KEPT 0.65

struct SealedEntry {
    uint64_t key;
    SealedCounts *counts;
};

static SealedEntry *find_slot(const Offers *offers, uint64_t key)
{
    uint64_t slot = scale_bits(scramble(key), offers->sealed_slots);
    while (offers->sealed[slot].counts && offers->sealed[slot].key != key)
        slot = (slot + 1) % offers->sealed_slots;
    return &offers->sealed[slot];
}

static void grow_sealed(Offers *offers)
{
    SealedEntry *old = offers->sealed;
    int old_slots = offers->sealed_slots;
    offers->sealed_slots = 2 * old_slots + 256;
    offers->sealed = ALLOCATE(SealedEntry, offers->sealed_slots);
    for (int slot = 0; slot < old_slots; slot++)
        if (old[slot].counts)
            *find_slot(offers, old[slot].key) = old[slot];
    deallocate(old);
}

/* NULL if the marginal is new and the allowance is used up. It has at most three axes. */
static SealedCounts *seal_once(Offers *offers, const Marginal *marginal)
{
    if (2 * offers->sealed_count >= offers->sealed_slots)
        grow_sealed(offers);
    uint64_t key = 0;
    for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count; axis++)
        key = (key * offers->model->junction.feature_count + axis->feature) << 8 | axis->size;
    SealedEntry *entry = find_slot(offers, key);
    if (!entry->counts && (offers->allowance > 0 || marginal->axis_count == 1)) {
        *entry = (SealedEntry){key, seal_marginal(offers->model->training->curator, marginal)};
        offers->sealed_count++;
        offers->allowance--;
    }
    return entry->counts;
}

void offers_restart(Offers *offers, double cost)
{
    for (int i = 0; i < offers->count; i++)
        deallocate((float *)offers->candidates[i].estimate);
    offers->count = 0;
    const Training *training = offers->model->training;
    offers->noise = curator_noise(training->curator, cost);
    double signal =
        offers->pair_sizes == 1 ? LEAST_SIGNAL_OF_ONLY_SIZE : LEAST_SIGNAL_OF_FINEST_SIZE;
    double cells = fmin(training->rows / (signal * (offers->noise + 1)), MOST_CELLS);
    int features = training->feature_count;
    cells = fmin(cells, 2 * MAX_CELLS_OF_ALL_PAIRS / features / features);
    for (offers->max_cells = LEAST_CELLS; offers->max_cells * CELLS_RATIO <= cells;)
        offers->max_cells *= CELLS_RATIO;
}

static int compare_axes(const void *a, const void *b)
{
    return COMPARE(((const Axis *)a)->feature, ((const Axis *)b)->feature);
}

/* The L1 error that a measurement would leave. Fitting removes most noise from empty cells. */
static double expected_error(const float *estimate, int cells, double noise)
{
    double error = 0;
    for (int cell = 0; cell < cells; cell++)
        error += LESSER(noise, estimate[cell] + noise / 4);
    return NOISE_KEPT * sqrt(2 / M_PI) * error;
}

static void offer(Offers *offers, Marginal marginal, const Marginal *known,
                  const float *probabilities)
{
    const Graphical *model = offers->model;
    qsort(marginal.axes, marginal.axis_count, sizeof(Axis), compare_axes);
    if (marginal.axis_count > 1 && isfinite(offers->max_model_size) &&
        junction_size_with(&model->junction, &marginal) > offers->max_model_size)
        return;
    SealedCounts *counts = seal_once(offers, &marginal);
    if (!counts)
        return;
    if (offers->count == offers->capacity) {
        offers->capacity = 2 * offers->capacity + 64;
        REALLOCATE(offers->marginals, offers->capacity);
        REALLOCATE(offers->candidates, offers->capacity);
    }
    float *estimate = graphical_rebin(model, known, probabilities, &marginal);
    Scope scope = marginal_scope(&marginal);
    bool has_target = scope_find(&scope, model->training->target_feature) >= 0;
    offers->marginals[offers->count] = marginal;
    offers->candidates[offers->count++] = (Candidate){
        .counts = counts,
        .estimate = estimate,
        .penalty = expected_error(estimate, marginal_cells(&marginal), offers->noise),
        .weight = (has_target ? offers->target_weight : 1) *
                  (marginal.axis_count == 3 ? TRIPLE_WEIGHT : 1),
    };
}

void offer_single(Offers *offers, int feature)
{
    const Graphical *model = offers->model;
    Marginal modes = {1, {{feature, model->domains[feature].mode_count}}};
    offer(offers, modes, &model->terms[feature],
          model->field->probabilities + model->field->terms[feature].start);
}

static void release_joints(float **joints)
{
    deallocate(joints[0]);
    deallocate(joints);
}

void offer_pairs(Offers *offers, int feature, const int *partners, int partner_count)
{
    const Graphical *model = offers->model;
    const Axis *axes = model->junction.axes;
    float **joints = field_joints(model->field, feature, &(Scope){1, {axes[feature]}});
    for (const int *partner = partners; partner < partners + partner_count; partner++) {
        Marginal known = {2, {axes[*partner], axes[feature]}};
        int pair[] = {LESSER(feature, *partner), GREATER(feature, *partner)}, levels[2];
        double limit = offers->max_cells;
        for (int size = 0; size < offers->pair_sizes && limit >= LEAST_CELLS; size++) {
            Marginal marginal = marginal_within(model->resolutions, pair, 2, limit, levels);
            offer(offers, marginal, &known, joints[*partner]);
            while (limit >= marginal_cells(&marginal))
                limit /= CELLS_RATIO;
        }
    }
    release_joints(joints);
}

static Axis axis_within(const Resolutions *resolutions, double max_bins)
{
    int level = 0;
    while (level + 1 < resolutions->count && resolutions->axes[level].size > max_bins)
        level++;
    return resolutions->axes[level];
}

void offer_triples(Offers *offers, int term, double pair_cells, const int *thirds, int third_count)
{
    const Graphical *model = offers->model;
    const Axis *measured = model->terms[term].axes;
    int levels[2];
    Marginal pair =
        marginal_within(model->resolutions, (int[]){measured[0].feature, measured[1].feature}, 2,
                        pair_cells, levels);
    for (int i = 0; i < 2; i++)
        pair.axes[i] = measured[i].size < pair.axes[i].size ? measured[i] : pair.axes[i];

    Scope anchor = marginal_scope(&pair);
    float **joints = field_joints(model->field, term, &anchor);
    for (const int *third = thirds; third < thirds + third_count; third++) {
        if (scope_find(&anchor, *third) >= 0)
            continue;
        Marginal known = {3, {model->junction.axes[*third], pair.axes[0], pair.axes[1]}};
        Marginal marginal = known;
        double max_bins = offers->max_cells / marginal_cells(&pair);
        marginal.axes[0] = axis_within(&model->resolutions[*third], fmin(max_bins, MAX_THIRD_BINS));
        offer(offers, marginal, &known, joints[*third]);
    }
    release_joints(joints);
}

void measure_offers(Offers *offers, const int *chosen, const int *terms, int count, double cost)
{
    Curator *curator = offers->model->training->curator;
    for (int i = 0; i < count; i++) {
        double each = cost / (count - i);
        cost -= each;
        double *counts = measure_marginal(curator, offers->candidates[chosen[i]].counts, each);
        graphical_observe(offers->model, terms[i], counts, curator_noise(curator, each));
        deallocate(counts);
    }
}

int list_varying(const Training *training, int *features)
{
    int count = 0;
    features[0] = 0;
    for (int feature = 0; feature < training->feature_count; feature++)
        if (training->domains[feature].mode_count > 1)
            features[count++] = feature;
    return GREATER(count, 1);
}
