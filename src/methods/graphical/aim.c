/*
 * AIM (McKenna et al., 2022): round by round, pick the marginal that the model fits worst, measure
 * it, and refit. The workload is all pairs, and the triples that extend a measured pair.
 */
#include <math.h>

#include "base/common.h"
#include "base/random.h"
#include "methods/graphical/candidates.h"
#include "methods/graphical/export.h"

#define SELECTION_SHARE 0.2
#define TARGET_WEIGHT 2.5
#define MAX_PICKS_PER_FEATURE 8
/* When there are more picks than rounds, a round makes several. `epochs` sets the rounds. */
#define DEFAULT_ROUNDS 150
/* The candidates of one round, roughly. */
#define PAIR_SIZES 4
#define PAIRS_PER_ROUND 1600
#define EXTENDED_PAIRS 8
#define MAX_EXTENDED_CELLS 256
#define THIRDS_PER_PAIR 40
/* Each marginal that is a candidate takes memory, and a pass over the rows. */
#define MAX_COUNTED_MARGINALS 2e5
#define MAX_COUNTED_ROWS 2e10

typedef struct Aim {
    const Training *training;
    Graphical *model;
    Candidates candidates;
    Random random;
    int *features; /* those that vary */
    int feature_count;
    double budget;
    double pick_cost; /* of choosing and measuring one marginal */
} Aim;

static void shuffle(int *items, int count, Random *random)
{
    for (int i = count - 1; i > 0; i--) {
        int other = (int)random_below(random, i + 1), item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

/* Adds the leading features alone and with all others. On a wide table they take turns. */
static void add_leaders(Aim *aim, int picks)
{
    int *features = aim->features, count = aim->feature_count;
    shuffle(features, count, &aim->random);
    for (int i = 1; i < count; i++) {
        if (features[i] == aim->training->target_feature) {
            features[i] = features[0];
            features[0] = aim->training->target_feature;
        }
    }
    int leaders = CLAMP(PAIRS_PER_ROUND / count, 2 * picks, count);
    for (int i = 0; i < leaders; i++) {
        add_single(&aim->candidates, features[i]);
        add_pairs(&aim->candidates, features[i], features + i + 1, count - i - 1);
    }
}

/* Joins some measured pairs, made coarser by a random amount, with a third feature. */
static void add_extensions(Aim *aim)
{
    int *pairs = ALLOCATE(int, aim->model->term_count), pair_count = 0;
    for (int term = 0; term < aim->model->term_count; term++)
        if (aim->model->terms[term].axis_count == 2)
            pairs[pair_count++] = term;
    shuffle(pairs, pair_count, &aim->random);
    double cells = fmin(aim->candidates.max_cells, MAX_EXTENDED_CELLS);
    for (int i = 0; i < LESSER(pair_count, EXTENDED_PAIRS); i++)
        add_triples(&aim->candidates, pairs[i], cells / (2 << random_below(&aim->random, 3)),
                    aim->features, LESSER(aim->feature_count, THIRDS_PER_PAIR));
    deallocate(pairs);
}

typedef struct Pick {
    Marginal marginal;
    int term;
    float *estimate; /* from before it was measured */
} Pick;

/* Picks that each fit may not fit together. Keeps those that do, and returns their number. */
static int make_picks(Aim *aim, Pick *picks, int wanted, double cost_of_each)
{
    Selection *selection = &aim->candidates.selection;
    int count = 0;
    for (int i = 0; i < wanted && selection->count > 0; i++) {
        Pick pick = {0};
        pick.marginal = selection_pick(selection, cost_of_each, NULL, NULL, &pick.estimate);
        if (!candidate_fits(&aim->candidates, &pick.marginal))
            continue;
        pick.term = graphical_admit(aim->model, &pick.marginal);
        picks[count++] = pick;
    }
    return count;
}

/* Whether the refit moved the picked marginals by more than their noise alone would have. */
static bool has_learnt(const Aim *aim, const Pick *picks, int count)
{
    const Graphical *model = aim->model;
    double gain = 0;
    for (const Pick *pick = picks; pick < picks + count; pick++) {
        const float *fitted = model->field->probabilities + model->field->terms[pick->term].start;
        float *after = graphical_rebin(model, &model->terms[pick->term], fitted, &pick->marginal);
        int cells = marginal_cells(&pick->marginal);
        for (int cell = 0; cell < cells; cell++)
            gain += fabsf(after[cell] - pick->estimate[cell]);
        gain -= selection_expected_error(&aim->candidates.selection, pick->estimate, cells);
        deallocate(after);
    }
    return gain > 0;
}

/* Returns whether any budget is left. */
static bool run_round(Aim *aim, int rounds_left)
{
    Curator *curator = aim->training->curator;
    Candidates *candidates = &aim->candidates;
    double remaining = curator_remaining(curator);
    int picks_left = (int)fmax(remaining / aim->pick_cost, 1);
    int picks = (picks_left + rounds_left - 1) / rounds_left;
    double cost = remaining * picks / picks_left;
    double progress = 1 - (remaining - cost) / aim->budget;

    /* The limits open as the budget is spent, so that early picks cannot use up all the room. */
    candidates_restart(candidates, (1 - SELECTION_SHARE) * cost / picks);
    candidates->max_model_size =
        fmax(MAX_MODEL_SIZE * (0.1 + 0.9 * progress), junction_size(&aim->model->junction));
    candidates->max_known = fmin(MAX_COUNTED_MARGINALS, MAX_COUNTED_ROWS / aim->training->rows) *
                            (0.4 + 0.6 * progress);
    add_leaders(aim, picks);
    add_extensions(aim);

    bool is_last = picks == picks_left;
    Pick *chosen = ALLOCATE(Pick, picks);
    int count = make_picks(aim, chosen, picks, SELECTION_SHARE * cost / picks);
    for (int i = 0; i < count; i++)
        selection_measure(&candidates->selection, &chosen[i].marginal,
                          is_last ? curator_remaining(curator) / (count - i)
                                  : (1 - SELECTION_SHARE) * cost / picks);
    graphical_fit(aim->model, is_last ? final_passes(aim->training->settings) : QUICK_PASSES);
    if (!has_learnt(aim, chosen, count))
        aim->pick_cost *= 2;
    deallocate(chosen);
    report_fit_progress(progress);
    return !is_last;
}

/* The paper plans 16 a feature and lets them anneal, which wastes a small table's budget. */
static double planned_picks(const Aim *aim)
{
    double signal = aim->training->rows / curator_noise(aim->training->curator, aim->budget);
    return CLAMP(0.8 * pow(signal, 0.55), 1, MAX_PICKS_PER_FEATURE * aim->feature_count);
}

static void fit(const Training *training, Model *model)
{
    Aim aim = {
        .training = training,
        .model = graphical_new(training),
        .random = {training->seed},
        .features = ALLOCATE(int, training->feature_count),
        .budget = curator_remaining(training->curator),
    };
    aim.candidates = candidates_new(aim.model, TARGET_WEIGHT,
                                    training->feature_count > WIDE_TABLE ? 1 : PAIR_SIZES);
    aim.feature_count = list_varying(aim.model->log, aim.features);
    aim.pick_cost = aim.budget / planned_picks(&aim);

    graphical_fit(aim.model, QUICK_PASSES);
    int epochs = training->settings->epochs;
    int rounds_left = epochs > 0 ? epochs : DEFAULT_ROUNDS;
    while (run_round(&aim, rounds_left))
        rounds_left--;
    model->network = graphical_network(aim.model);
}

const Method AIM = {.name = "aim", .is_private = true, .fit = fit};
