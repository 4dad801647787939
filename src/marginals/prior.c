#include "marginals/prior.h"

#include <float.h>

#include "base/common.h"
#include "privacy/prior.h"

/* A prior knows nothing of a feature if more of its rows than this would have to move. */
#define MOST_MOVED 0.5
/* The tests, the share of the remaining budget that they take together, and their size. */
#define TEST_COUNT 3
#define TEST_SHARE 0.025
#define TEST_CELLS_PER_NOISE 0.3
#define TEST_CANDIDATES 200
#define LEAST_TRUST 0.3
/* Measurements are pooled with the prior too, and must be able to overrule its rows. */
#define WORTH_KEPT 0.07

/* Keeps each row's rank among the first `size` modes, and gives those modes the wanted shares. */
static int move_in_order(int mode, const double *own, const double *wanted, int size,
                         Random *random)
{
    double own_total = 0, wanted_total = 0, below = 0;
    for (int i = 0; i < size; i++) {
        below += i < mode ? own[i] : 0;
        own_total += own[i];
        wanted_total += wanted[i];
    }
    double left = (below + own[mode] * random_unit(random)) / own_total * wanted_total;
    int moved = 0;
    while (moved < size - 1 && (left -= wanted[moved]) > 0)
        moved++;
    return moved;
}

/* Moves as few rows as give the modes the wanted shares. `moved` is the share of such rows. */
static int move_excess(int mode, const double *own, const double *wanted, int size, double moved,
                       Random *random)
{
    if (random_unit(random) * own[mode] < wanted[mode])
        return mode;
    double left = moved * random_unit(random);
    for (int i = 0; i < size; i++)
        if ((left -= fmax(wanted[i] - own[i], 0)) < 0)
            return i;
    return mode;
}

static uint8_t *move_rows(const uint8_t *modes, int count, const MarginalLog *log, int feature,
                          Random *random)
{
    int size = log->domains[feature].mode_count, ordered = log->domains[feature].ordered_count;
    double own[MAX_MODES] = {0}, wanted[MAX_MODES] = {0}, between[MAX_MODES] = {0};
    int others = 0;
    for (int row = 0; row < count; row++) {
        own[modes[row]] += 1. / count;
        others += modes[row] != modes[0];
    }
    double own_ordered = DBL_MIN, wanted_ordered = DBL_MIN, distance = 0, moved = 0;
    for (int mode = 0; mode < size; mode++) {
        wanted[mode] = log->shares[feature][mode];
        distance += fmax(own[mode] - wanted[mode], 0);
        own_ordered += mode < ordered ? own[mode] : 0;
        wanted_ordered += mode < ordered ? wanted[mode] : 0;
    }
    if (others == 0 || distance > MOST_MOVED)
        return NULL;
    for (int mode = 0; mode < size; mode++) {
        between[mode] = mode < ordered ? wanted[mode] * own_ordered / wanted_ordered : own[mode];
        moved += fmax(between[mode] - wanted[mode], 0);
    }
    uint8_t *result = ALLOCATE(uint8_t, count);
    for (int row = 0; row < count; row++) {
        int mode = modes[row];
        if (mode < ordered)
            mode = move_in_order(mode, own, wanted, ordered, random);
        result[row] = (uint8_t)move_excess(mode, between, wanted, size, moved, random);
    }
    return result;
}

PriorRows *prior_rows_open(const Curator *curator, const MarginalLog *log, Random *random)
{
    const Curator *source = curator_prior(curator);
    if (!source)
        return NULL;
    PriorRows prior = {(int)prior_row_count(source), ALLOCATE(int, log->feature_count),
                       .modes = ALLOCATE(uint8_t *, log->feature_count)};
    for (int feature = 0; feature < log->feature_count; feature++) {
        check_cancel();
        prior.modes[feature] =
            move_rows(prior_modes(source, feature), prior.count, log, feature, random);
        if (prior.modes[feature])
            prior.features[prior.feature_count++] = feature;
    }
    return prior.feature_count >= 2 ? duplicate(&prior, 1, sizeof prior) : NULL;
}

static bool is_known(const PriorRows *prior, const Marginal *marginal)
{
    for (int i = 0; i < marginal->axis_count; i++)
        if (!prior->modes[marginal->axes[i].feature])
            return false;
    return true;
}

/* Scaled to the source's rows. */
static double *expected_counts(const PriorRows *prior, const Marginal *marginal, double rows)
{
    check_cancel();
    double *counts = ALLOCATE(double, marginal_cells(marginal)), weight = rows / prior->count;
    for (int row = 0; row < prior->count; row++) {
        int cell = 0;
        for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count;
             axis++)
            cell = cell * axis->size + axis_bin(*axis, prior->modes[axis->feature][row]);
        counts[cell] += weight;
    }
    return counts;
}

/* The same margins, without the dependence. */
static double *independent_counts(const Marginal *marginal, const double *counts, double rows)
{
    int cells = marginal_cells(marginal);
    double *independent = ALLOCATE(double, cells);
    for (int i = marginal->axis_count - 1, stride = 1; i >= 0; stride *= marginal->axes[i--].size) {
        double shares[MAX_MODES] = {0};
        int size = marginal->axes[i].size;
        for (int cell = 0; cell < cells; cell++)
            shares[cell / stride % size] += counts[cell] / rows;
        for (int cell = 0; cell < cells; cell++)
            independent[cell] = (i + 1 < marginal->axis_count ? independent[cell] : rows) *
                                shares[cell / stride % size];
    }
    return independent;
}

/* Returns the mean variance of the counts after it. */
static double weigh_and_pool(PriorRows *prior, const Marginal *marginal, double rows,
                             double *counts, double variance)
{
    int cells = marginal_cells(marginal);
    double *expected = expected_counts(prior, marginal, rows);
    double *independent = independent_counts(marginal, expected, rows);
    NoisyCount *noisy = ALLOCATE(NoisyCount, cells);
    for (int cell = 0; cell < cells; cell++)
        noisy[cell] = (NoisyCount){counts[cell], variance};
    Forecast forecast = {noisy, independent, cells, {rows}, rows / prior->count};
    drift_observe(&prior->drift_from_independence, forecast);
    forecast.expected = expected;
    Drift own = {0};
    drift_observe(&own, forecast);
    for (int level = 0; level < DRIFT_LEVELS; level++)
        prior->drift.log_likelihoods[level] += own.log_likelihoods[level];
    double drift = drift_estimate(&prior->drift);
    prior->trust = fmax(1 - drift / drift_estimate(&prior->drift_from_independence), 0);
    prior->worth = WORTH_KEPT * prior->trust / (drift / rows + 1. / prior->count);

    drift_pool(&own, forecast, 1);
    double total = 0, weights = 0;
    for (int cell = 0; cell < cells; cell++) {
        counts[cell] = noisy[cell].count;
        total += (expected[cell] + 1) * noisy[cell].variance;
        weights += expected[cell] + 1;
    }
    deallocate(expected);
    deallocate(independent);
    deallocate(noisy);
    return total / weights;
}

void log_measure(MarginalLog *log, Curator *curator, const Marginal *marginal, SealedCounts *sealed,
                 double cost)
{
    double *counts = measure_marginal(curator, sealed, cost);
    double deviation = curator_noise(curator, cost);
    /* The domains have been pooled with the prior already. */
    if (log->prior && marginal->axis_count > 1 && is_known(log->prior, marginal) &&
        log_find(log, marginal) < 0)
        deviation =
            sqrt(weigh_and_pool(log->prior, marginal, log->rows, counts, deviation * deviation));
    log_add(log, marginal, counts, deviation);
    deallocate(counts);
}

/* The rows that the prior moves away from independence. */
static double dependence_of(const PriorRows *prior, const Marginal *marginal, double rows)
{
    double *counts = expected_counts(prior, marginal, rows), moved = 0;
    double *independent = independent_counts(marginal, counts, rows);
    for (int cell = 0; cell < marginal_cells(marginal); cell++)
        moved += fabs(counts[cell] - independent[cell]);
    deallocate(counts);
    deallocate(independent);
    return moved;
}

/* A random part of them, if they are many. Returns their number. */
static int list_pairs(const PriorRows *prior, const MarginalLog *log, double max_cells,
                      Marginal *pairs, Random *random)
{
    const Resolutions *resolutions = list_resolutions(log->domains, log->feature_count);
    int count = 0, left = prior->feature_count * (prior->feature_count - 1) / 2;
    for (int b = 0; b < prior->feature_count; b++)
        for (int a = 0; a < b; a++)
            if ((int)random_below(random, left--) < TEST_CANDIDATES - count)
                pairs[count++] = marginal_within(
                    resolutions, (int[]){prior->features[a], prior->features[b]}, 2, max_cells);
    return count;
}

bool test_prior(MarginalLog *log, Curator *curator, Random *random)
{
    const PriorRows *prior = log->prior;
    if (!prior)
        return false;
    double cost = TEST_SHARE * curator_remaining(curator) / TEST_COUNT;
    double max_cells = TEST_CELLS_PER_NOISE * log->rows / (curator_noise(curator, cost) + 1);
    Marginal pairs[TEST_CANDIDATES];
    double scores[TEST_CANDIDATES];
    int count = list_pairs(prior, log, fmin(max_cells, sqrt(prior->count)), pairs, random);
    for (int i = 0; i < count; i++)
        scores[i] = dependence_of(prior, &pairs[i], log->rows);
    for (int test = 0; test < LESSER(TEST_COUNT, count); test++) {
        int best = 0;
        for (int i = 1; i < count; i++)
            best = scores[i] > scores[best] ? i : best;
        log_measure(log, curator, &pairs[best], seal_marginal(curator, &pairs[best]), cost);
        scores[best] = -1;
    }
    return prior->trust >= LEAST_TRUST;
}
