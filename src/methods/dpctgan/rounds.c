#include "methods/dpctgan/rounds.h"

#include "base/common.h"
#include "marginals/prior.h"
#include "marginals/selection.h"

/* The picks number this times the root of the signal-to-noise ratio, up to a limit for speed. */
#define PICK_RATIO 0.52
#define MAX_PICKS 150
#define MAX_PICKS_PER_FEATURE 3
/* With a trusted prior, fewer and finer measurements show more that it does not know. */
#define PICKS_SPARED 0.5
#define ROUNDS 16
/* Of each pick's budget, what its choice costs. */
#define CHOICE_SHARE 0.22
/* Kept for the end, to measure again the marginals that proved to hold most. */
#define REPEAT_SHARE 0.33
/* The finest marginal has this many cells per noise deviation's worth of rows. */
#define CELLS_PER_NOISE 2.5
/* Of all picks together, since every step pays for them. */
#define MAX_CELLS 240000
#define MAX_CELLS_PER_ROW 30
/* Past this signal for each row, the noise is so faint that even cells of a few rows tell. */
#define FAINT_NOISE_SIGNAL 1.2
#define MAX_EFFORT 2.75
/* A set of features is a candidate at up to this many sizes, each a part of the one before. */
#define SIZE_COUNT 3
#define SIZE_RATIO 3.0
/* A round weighs a random part of the pairs, and of the triples that extend a measured pair. */
#define PAIRS_PER_ROUND 400
#define TRIPLES_PER_ROUND 100
/* It also weighs some larger sets, coarsely, for rules that no pair or triple shows. */
#define LARGE_SETS_PER_ROUND 40
#define LARGE_SET_CELLS 32
#define TARGET_WEIGHT 2.0

struct Rounds {
    Selection selection;
    const Resolutions *resolutions;
    TablesTerm *tables;
    Random *random;
    int *features; /* those that vary */
    int feature_count;
    int pick_count, picks_made, rounds_made;
    double pick_cost, max_cells;
    /* The candidates of the round that is being prepared. */
    Marginal *listed;
    int listed_count;
    KeyTable listed_sets;
};

double fit_effort(const Training *training)
{
    return CLAMP(sqrt(signal_to_noise(training->curator, 1) / FAINT_NOISE_SIGNAL), 1, MAX_EFFORT);
}

Rounds *rounds_new(const Training *training, const Resolutions *resolutions, TablesTerm *tables,
                   Random *random)
{
    Curator *curator = training->curator;
    Rounds *rounds = ALLOCATE(Rounds, 1);
    *rounds = (Rounds){{curator, training->log, training->target_feature, TARGET_WEIGHT},
                       resolutions,
                       tables,
                       random,
                       ALLOCATE(int, training->feature_count)};
    int count = rounds->feature_count = list_varying(training->log, rounds->features);
    double effort = fit_effort(training);
    int most = LESSER(GREATER((int)(effort * MAX_PICKS), MAX_PICKS_PER_FEATURE * count),
                      count * (count + 1));
    double suitable = PICK_RATIO * sqrt(signal_to_noise(curator, training->rows));
    if (training->log->prior)
        suitable *= 1 - PICKS_SPARED * pow(training->log->prior->trust, 4);
    rounds->pick_count = (int)CLAMP(suitable, 1, most);
    rounds->pick_cost = (1 - REPEAT_SHARE) * curator_remaining(curator) / rounds->pick_count;
    /* Candidates are judged by the noise that they will have after the repeats. */
    double noise = curator_noise(curator, rounds->pick_cost / (1 - REPEAT_SHARE));
    double cells = fmin(effort * MAX_CELLS, MAX_CELLS_PER_ROW * fmax(training->rows, 1000));
    rounds->max_cells = fmin(cells / GREATER(rounds->pick_count, 8),
                             CELLS_PER_NOISE * training->rows / (noise + 0.01));
    int most_sets = 2 * PAIRS_PER_ROUND + TRIPLES_PER_ROUND + LARGE_SETS_PER_ROUND;
    rounds->listed = ALLOCATE(Marginal, (size_t)SIZE_COUNT * most_sets);
    return rounds;
}

/* Lists the sizes of a set of features that are finer than any that was measured. */
static void list_set(Rounds *rounds, Marginal set)
{
    marginal_sort(&set);
    int features[MAX_AXES];
    for (int i = 0; i < set.axis_count; i++) {
        features[i] = set.axes[i].feature;
        set.axes[i].size = 0;
        if (i > 0 && features[i] == features[i - 1])
            return;
    }
    int known = rounds->listed_sets.size;
    if (key_table_add(&rounds->listed_sets, marginal_key(&set)) < known)
        return;

    double limit = set.axis_count == 1   ? MAX_MODES
                   : set.axis_count <= 3 ? rounds->max_cells
                                         : LARGE_SET_CELLS;
    for (int size = 0; size < (set.axis_count == 1 ? 1 : SIZE_COUNT); size++) {
        Marginal marginal = marginal_within(rounds->resolutions, features, set.axis_count, limit);
        if (log_find(rounds->selection.log, &marginal) >= 0)
            return;
        rounds->listed[rounds->listed_count++] = marginal;
        limit = marginal_cells(&marginal) / SIZE_RATIO;
        if (limit < 1 << set.axis_count)
            return;
    }
}

static Axis random_feature(const Rounds *rounds)
{
    return (Axis){rounds->features[random_below(rounds->random, rounds->feature_count)]};
}

static void list_singles_and_pairs(Rounds *rounds)
{
    const int *features = rounds->features;
    int count = rounds->feature_count, target = rounds->selection.target_feature;
    if (count * (count + 1) / 2 <= 2 * PAIRS_PER_ROUND) {
        for (int a = 0; a < count; a++) {
            list_set(rounds, (Marginal){1, {{features[a]}}});
            for (int b = 0; b < a; b++)
                list_set(rounds, (Marginal){2, {{features[a]}, {features[b]}}});
        }
        return;
    }
    for (int i = 0; i < PAIRS_PER_ROUND; i++) {
        list_set(rounds, (Marginal){2, {random_feature(rounds), random_feature(rounds)}});
        if (i % 10 == 0)
            list_set(rounds, (Marginal){1, {random_feature(rounds)}});
        if (i % 5 == 0 && target >= 0)
            list_set(rounds, (Marginal){2, {{target}, random_feature(rounds)}});
    }
}

/* Any two features of a measured marginal, with a third. */
static void list_triples(Rounds *rounds)
{
    const MarginalLog *log = rounds->selection.log;
    for (int i = 0; i < TRIPLES_PER_ROUND && log->count > 0; i++) {
        Marginal set = log->measurements[random_below(rounds->random, log->count)].marginal;
        if (set.axis_count == 1 || set.axis_count > 3)
            continue;
        set.axes[set.axis_count == 2 ? 2 : random_below(rounds->random, 3)] =
            random_feature(rounds);
        set.axis_count = 3;
        list_set(rounds, set);
    }
}

static Axis attended_feature(const Rounds *rounds, const float *attention)
{
    double total = 0;
    for (int i = 0; i < rounds->feature_count; i++)
        total += attention[rounds->features[i]];
    const int *feature = rounds->features;
    for (double left = total * random_unit(rounds->random);
         feature < rounds->features + rounds->feature_count - 1 &&
         (left -= attention[*feature]) > 0;)
        feature++;
    return (Axis){*feature};
}

/* A set that repeats a feature is dropped, so this draws until it has enough. Half of the draws
 * ignore the attention, which may be all noise. */
static void list_large_sets(Rounds *rounds, const float *attention)
{
    int wanted = rounds->listed_sets.size + LARGE_SETS_PER_ROUND;
    for (int i = 0; i < 10 * LARGE_SETS_PER_ROUND && rounds->listed_sets.size < wanted; i++) {
        Marginal set = {4 + i % (MAX_AXES - 3)};
        for (int axis = 0; axis < set.axis_count; axis++)
            set.axes[axis] =
                i % 4 < 2 ? attended_feature(rounds, attention) : random_feature(rounds);
        list_set(rounds, set);
    }
}

static void run_round(Rounds *rounds, int picks, const float *attention)
{
    Selection *selection = &rounds->selection;
    rounds->listed_count = 0;
    key_table_free(&rounds->listed_sets);
    list_singles_and_pairs(rounds);
    list_triples(rounds);
    list_large_sets(rounds, attention);
    selection_restart(selection, rounds->pick_cost / (1 - REPEAT_SHARE));
    float **estimates = tables_estimate(rounds->tables, rounds->listed, rounds->listed_count);
    for (int i = 0; i < rounds->listed_count; i++)
        selection_add(selection, &rounds->listed[i], estimates[i]);
    deallocate(estimates);

    for (int pick = 0; pick < picks && selection->count > 0; pick++) {
        Marginal marginal =
            selection_pick(selection, CHOICE_SHARE * rounds->pick_cost, NULL, NULL, NULL);
        selection_measure(selection, &marginal, (1 - CHOICE_SHARE) * rounds->pick_cost);
    }
}

/* How many of its cells the fit holds off independence, and so carry their noise into the model. */
static double telling_cells(const Measurement *measurement, const float *fitted)
{
    double cells = 0.1;
    for (int cell = 0; cell < measurement->cells; cell++) {
        double excess = pow(fitted[cell] - measurement->independent[cell], 2);
        cells += excess / (excess + measurement->variance) * (1 - measurement->emptiness[cell]);
    }
    return cells;
}

/* Costs in proportion to the 2/3 power of the telling cells make the sum of their errors least. */
static void repeat_measurements(Rounds *rounds)
{
    Selection *selection = &rounds->selection;
    const MarginalLog *log = selection->log;
    double *claims = ALLOCATE(double, log->count), most = 0;
    for (int i = 0; i < log->count; i++) {
        float **fitted = tables_estimate(rounds->tables, &log->measurements[i].marginal, 1);
        claims[i] = pow(telling_cells(&log->measurements[i], fitted[0]), 2. / 3);
        most = fmax(most, claims[i]);
    }
    double spent = (1 - CHOICE_SHARE) * rounds->pick_cost, low = 0;
    double remaining = curator_remaining(selection->curator), high = (remaining + spent) / most;
    for (int halving = 0; halving < 40; halving++) {
        double middle = (low + high) / 2, total = 0;
        for (int i = 0; i < log->count; i++)
            total += fmax(middle * claims[i] - spent, 0);
        *(total < remaining ? &low : &high) = middle;
    }
    /* The greatest claim is paid last, and takes what rounding left. */
    int last = 0;
    while (claims[last] < most)
        last++;
    for (int i = 0; i < log->count; i++) {
        Marginal marginal = log->measurements[i].marginal;
        if (i != last && low * claims[i] > 1.1 * spent)
            selection_measure(selection, &marginal, low * claims[i] - spent);
    }
    Marginal marginal = log->measurements[last].marginal;
    selection_measure(selection, &marginal, curator_remaining(selection->curator));
}

void rounds_advance(Rounds *rounds, double progress, const float *attention)
{
    int round_count = LESSER(ROUNDS, rounds->pick_count);
    int due = progress < 0 ? 0 : LESSER(1 + (int)(progress * round_count), round_count + 1);
    if (rounds->rounds_made >= due)
        return;
    while (rounds->rounds_made < LESSER(due, round_count)) {
        int picks = rounds->pick_count * ++rounds->rounds_made / round_count - rounds->picks_made;
        run_round(rounds, picks, attention);
        rounds->picks_made += picks;
    }
    if (due > round_count) {
        repeat_measurements(rounds);
        rounds->rounds_made = due;
    }
}
