/*
 * Counts this small are mostly noise, and one of them in a wide segment would ruin a mean or put
 * dates years late. So a curve is fitted to the last segments that passed and the first that did
 * not. It ends sheer where the rows lie evenly, and runs on where they were already thinning.
 */
#include "domain/tails.h"

#include "base/common.h"

/* A fit goes back into its run for this many deviations of rows, within these numbers of segments.
 */
#define ZONE_DEVIATIONS 100
#define MAX_INNER 20
#define MAX_OUTER 8
/* How far real counts stray from a curve, as a share of themselves: inside the run, and beyond. */
#define ROUGHNESS 0.1
#define TAIL_ROUGHNESS 0.6
#define SHEER_SHAPE (-0.6)
/* Past a sheer end, the deviations that a count needs: at least, and per log of the drop. */
#define LEAST_BAR 1.0
#define BAR_GROWTH 0.5
/* Rows that are missing from the total vouch for a count, up to this many times itself. */
#define MISSING_TRUST 1.5
/* A count of this many deviations is kept whatever the curve says. */
#define SURPRISE_DEVIATIONS 3
/* A curve is trusted until only one row, or this many deviations, lie beyond. */
#define LEAST_DEVIATIONS 0.08
/* A gap that falls this many deviations short of its neighbours is a hole. */
#define HOLE_DEVIATIONS 3

/* A sheer end is listed twice, as the likeliest. */
static const double SHAPES[] = {-1, -1, -0.5, -0.15, 0.1, 0.33, 0.53, 0.7};

/* The segments that a curve is fitted to, in order from its start. */
typedef struct Zone {
    Range *segments[MAX_INNER + MAX_OUTER];
    int inner_count, count;
    double start;
    double unit;                             /* the distance to the middle of the inner rows */
    double edges[MAX_INNER + MAX_OUTER + 1]; /* as distances in that unit */
} Zone;

typedef struct Fit {
    double shape, scale, rows;
    double misfit; /* chi squared */
} Fit;

/* The segment that is some steps from another, or NULL if there is none on its side of zero. */
static Range *neighbour(const RangeTree *tree, int segment, int steps)
{
    if (segment + steps < 0 || segment + steps >= tree->finite_count)
        return NULL;
    Range *other = tree->segments[segment + steps];
    return on_same_side(tree, tree->segments[segment], other) ? other : NULL;
}

static Zone find_zone(const RangeTree *tree, int last, int direction)
{
    double run_rows = 0, rows = 0;
    int run = 0, inner = 0;
    for (const Range *range; (range = neighbour(tree, last, -direction * run)) && range->passed;
         run++)
        run_rows += fmax(range->measured.count, 0);
    double wanted = fmin(ZONE_DEVIATIONS * fmax(sqrt(tree->segments[last]->measured.variance), 1),
                         run_rows / 2);
    do
        rows += fmax(tree->segments[last - direction * inner++]->measured.count, 0);
    while (inner < LESSER(run, MAX_INNER) && (rows < wanted || inner < LESSER(run - 1, 2)));

    Zone zone = {.inner_count = inner, .unit = DBL_MIN};
    zone.start = range_edge(tree, tree->segments[last - direction * (inner - 1)], -direction);
    for (double half = rows / 2; zone.count < inner + MAX_OUTER; zone.count++) {
        Range *range = neighbour(tree, last, direction * (zone.count - inner + 1));
        if (!range || (zone.count >= inner && range->passed))
            break;
        zone.segments[zone.count] = range;
        zone.edges[zone.count + 1] = fabs(range_edge(tree, range, direction) - zone.start);
        if (half > 0 && range->measured.count > 0) {
            zone.unit += range_width(tree, range) * fmin(half / range->measured.count, 1);
            half -= range->measured.count;
        }
    }
    for (int i = 1; i <= zone.count; i++)
        zone.edges[i] /= zone.unit;
    return zone;
}

/* Weighted least squares for the rows, given the rest. */
static Fit fit_rows(const Zone *zone, double shape, double scale)
{
    double share_squares = DBL_MIN, products = 0, count_squares = 0, beyond = 1;
    for (int i = 0; i < zone->count; i++) {
        NoisyCount rows = zone->segments[i]->measured;
        double next = share_beyond(shape, zone->edges[i + 1] / scale), share = beyond - next;
        double size = fmax(rows.count, 0);
        double variance = rows.variance + 1 + size + pow(ROUGHNESS * size, 2);
        share_squares += share * share / variance;
        products += share * rows.count / variance;
        count_squares += rows.count * rows.count / variance;
        beyond = next;
    }
    double rows = fmax(products, 0) / share_squares;
    return (Fit){shape, scale, rows, count_squares - rows * products};
}

static Fit fit_scale(const Zone *zone, double shape)
{
    Fit best = fit_rows(zone, shape, 1.5);
    for (int level = 0; level < 3; level++) {
        double middle = best.scale, ratio = pow(1.6, pow(0.25, level));
        for (int i = -3; i <= 3; i++) {
            Fit fit = i == 0 ? best : fit_rows(zone, shape, middle * pow(ratio, i));
            best = fit.misfit < best.misfit ? fit : best;
        }
    }
    return best;
}

/* Takes the shapes' mean by their likelihood, which is steadier than the best of them. */
static Fit fit_curve(const Zone *zone)
{
    double misfits[COUNT_OF(SHAPES)], least = INFINITY, shape = 0, total = 0;
    for (int i = 0; i < COUNT_OF(SHAPES); i++)
        least = fmin(least, misfits[i] = fit_scale(zone, SHAPES[i]).misfit);
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        double likelihood = exp((least - misfits[i]) / 2);
        shape += likelihood * SHAPES[i];
        total += likelihood;
    }
    return fit_scale(zone, shape / total);
}

/* The higher the drop, the likelier it is that the values end there, as hours do at 23. */
static bool clears_drop(const Range *last, const Range *next, NoisyCount missing)
{
    double drop = fmax(last->measured.count, 0) / sqrt(next->measured.variance);
    missing.count = fmin(missing.count, MISSING_TRUST * next->measured.count);
    return noisy_deviations(noisy_pool(next->measured, missing)) >
           fmin(LEAST_BAR + BAR_GROWTH * log1p(drop), 5);
}

static void follow_tail(const RangeTree *tree, int segment, int direction, NoisyCount missing)
{
    Range *last = tree->segments[segment], *next = neighbour(tree, segment, direction);
    if (range_is_point(last) && !clears_drop(last, next, missing))
        return;
    Zone zone = find_zone(tree, segment, direction);
    Fit fit = fit_curve(&zone);
    double least = fmax(LEAST_DEVIATIONS * sqrt(last->measured.variance), 1);
    double reach = scales_to(fit.shape, least / fmax(fit.rows, 2 * least)) * fit.scale * zone.unit;
    Curve curve = {direction, zone.start, fit.scale * zone.unit, fit.shape,
                   zone.start + direction * reach};
    for (int i = zone.inner_count - 1; i < zone.count; i++) {
        Range *range = zone.segments[i];
        double expected = fit.rows * (share_beyond(fit.shape, zone.edges[i] / fit.scale) -
                                      share_beyond(fit.shape, zone.edges[i + 1] / fit.scale));
        bool fits = expected > range->measured.count / 3 && expected > least;
        if (range == last) {
            if (fits && i > 0)
                range->curve = curve;
            continue;
        }
        bool clears = clears_drop(zone.segments[i - 1], range, missing);
        bool stands_out = clears && (range_is_point(range) ||
                                     noisy_deviations(range->measured) > SURPRISE_DEVIATIONS);
        bool may_end = range->low == 0 || (range == next && fit.shape < SHEER_SHAPE);
        if (range->kept || !(stands_out || (expected > least && (clears || !may_end))))
            return;
        NoisyCount guess = {expected, pow(TAIL_ROUGHNESS * expected, 2) + 1};
        range->pooled = stands_out && !fits ? range->measured : noisy_pool(range->measured, guess);
        range->kept = true;
        if (expected > least)
            range->curve = curve;
    }
}

static double density(const RangeTree *tree, const Range *range)
{
    return fmax(range->measured.count, 1) / range_width(tree, range);
}

/* Joins two runs if the counts between them cannot be told from those on either side. */
static void bridge_gap(const RangeTree *tree, int before, int after)
{
    const Range *left = tree->segments[before], *right = tree->segments[after];
    if (after - before > MAX_OUTER || !on_same_side(tree, left, right))
        return;
    NoisyCount rows = {0};
    for (int segment = before + 1; segment < after; segment++)
        rows = noisy_sum(rows, tree->segments[segment]->measured);
    double expected =
        fmin(density(tree, left), density(tree, right)) * (right->low - range_edge(tree, left, 1));
    if (expected - rows.count < HOLE_DEVIATIONS * sqrt(rows.variance))
        for (int segment = before + 1; segment < after; segment++)
            tree->segments[segment]->passed = tree->segments[segment]->kept = true;
}

void follow_tails(RangeTree *tree, NoisyCount rows)
{
    NoisyCount missing = rows;
    for (int segment = 0; segment < tree->segment_count; segment++)
        if (tree->segments[segment]->passed)
            missing = noisy_difference(missing, tree->segments[segment]->measured);
    for (int segment = 0, before = -1; segment < tree->finite_count; segment++) {
        if (!tree->segments[segment]->passed)
            continue;
        if (before >= 0 && segment > before + 1)
            bridge_gap(tree, before, segment);
        before = segment;
    }
    for (int segment = 0; segment < tree->finite_count; segment++)
        for (int direction = -1; direction <= 1 && tree->segments[segment]->passed;
             direction += 2) {
            const Range *next = neighbour(tree, segment, direction);
            if (next && !next->passed)
                follow_tail(tree, segment, direction, missing);
        }
}
