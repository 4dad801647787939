#include "domain/support.h"

#include "base/common.h"

/* How the risk is divided. The first ranges get most, because finding anything starts there. */
#define FIRST_RANGES_RISK 0.65
#define FOCUS_RISK 0.1
#define INNER_RANGES_RISK 0.15
#define NULL_RISK 0.07
#define NOT_FINITE_RISK 0.01 /* for each of three */

#define MAX_WINDOW 8
#define FOCUS_COVERAGE 0.8 /* of the missing rows, as expected */
#define TAIL_REACH 5
#define GUESS_DEVIATIONS 3

/* The lower bar, in deviations: inside a range that passed, beside a point, beside a range. */
#define INNER_BAR 0.5
#define POINT_BAR 1.8
#define RANGE_BAR 1.0
#define BAR_PER_EXTRA_SEGMENT 0.15
/* It rises to this share of the rows expected, and faster beside the 5 of a 1-5 scale. */
#define CLIFF_SHARE 0.025
#define MAX_CLIFF_BAR 5
#define POINT_CLIFF_SHARE 0.4
#define MAX_POINT_CLIFF_BAR 3
/* A gap that falls this many deviations short of its neighbours is a hole. */
#define HOLE_DEVIATIONS 3

typedef struct Tests {
    RangeTree *tree;
    double risk;
    double plausibility; /* summed over the first ranges */
    double inner_risk;   /* for each range below the first */
} Tests;

/* Everyday magnitudes get more of the risk, and so a lower threshold, than extreme ones. */
static double plausibility(const Range *range)
{
    double decades = range->low == 0 ? 0 : fabs(log10(fabs(range->low)));
    return (range->low < 0 ? 0.2 : 1) / (1 + decades * decades / 4);
}

static double risk_at(const Tests *tests, const Range *part)
{
    if (part->is_inner)
        return tests->inner_risk;
    if (part->is_null)
        return tests->tree->feature->nullable ? tests->risk * NULL_RISK : 0;
    if (!isfinite(part->low))
        return tests->risk * NOT_FINITE_RISK;
    return tests->risk * FIRST_RANGES_RISK * plausibility(part) / tests->plausibility;
}

/* The count of a run of parts that may be tested as one range, or else UNMEASURED. */
static NoisyCount window_count(const RangeTree *tree, const Range *first, int length)
{
    NoisyCount sum = {0};
    for (const Range *part = first; part < first + length; part++) {
        if (part->passed || (part > first && !on_same_side(tree, first, part)))
            return UNMEASURED;
        sum = noisy_sum(sum, part->pooled);
    }
    return sum;
}

/* Tests runs of parts, the shortest first, so that a run never passes on one part's strength. */
static void test_windows(const Tests *tests, Range *range)
{
    for (int length = 1; length <= MAX_WINDOW; length++) {
        double share = 0.65 / (length * length); /* these add up to less than 1 */
        for (int start = 0; start + length <= range->part_count; start++) {
            Range *first = &range->parts[start];
            NoisyCount sum = window_count(tests->tree, first, length);
            if (noisy_deviations(sum) < 2)
                continue; /* most are, and this spares working out their risk */
            if (noisy_passes(sum, share * risk_at(tests, first)))
                for (int i = 0; i < length; i++)
                    first[i].passed = true;
        }
    }
}

static void test_ranges(const Tests *tests, Range *range)
{
    range->passed = range->kept = range->is_beside = false;
    range->pooled = range->measured;
    if (range->part_count == 0)
        return;
    NoisyCount sum = {0};
    for (int i = 0; i < range->part_count; i++) {
        test_ranges(tests, &range->parts[i]);
        sum = noisy_sum(sum, range->parts[i].pooled);
    }
    range->pooled = noisy_pool(range->measured, sum);
    test_windows(tests, range);
    for (int i = 0; i < range->part_count; i++)
        range->passed |= range->parts[i].passed;
}

static void test_focus(const Tests *tests, Focus focus)
{
    NoisyCount separately = window_count(tests->tree, focus.first, focus.length);
    NoisyCount total = noisy_pool(separately, focus.measured);
    double share = FOCUS_RISK / MAX_WINDOW * plausibility(focus.first) / tests->plausibility;
    if (isinf(separately.variance) || !noisy_passes(total, share * tests->risk))
        return;
    for (Range *part = focus.first; part < focus.first + focus.length; part++) {
        part->pooled.count += (total.count - separately.count) / focus.length;
        part->passed = true;
    }
}

Focus choose_focus(const RangeTree *tree, double missing)
{
    const Range *root = &tree->root;
    Focus best = {0};
    double best_odds = -INFINITY;
    for (Range *first = root->parts; isfinite(first->low); first++) {
        NoisyCount sum = {0};
        for (int length = 1; length <= MAX_WINDOW; length++) {
            const Range *last = &first[length - 1];
            if (last->kept || last->part_count > 0 || !on_same_side(tree, first, last))
                break;
            sum = noisy_sum(sum, last->measured);
            /* The log odds of those rows lying here rather than nowhere, with a bias to width. */
            double rows = FOCUS_COVERAGE * missing;
            double odds =
                rows * (sum.count - rows / 2) / sum.variance + log(plausibility(first) * length);
            if (odds > best_odds) {
                best = (Focus){first, length, UNMEASURED};
                best_odds = odds;
            }
        }
    }
    return best;
}

/* Keeps the parts that passed, or all if the rows of this passed range are too thinly spread. */
static void keep_passed(const Tests *tests, Range *range)
{
    range->kept = true;
    NoisyCount unexplained = range->measured;
    bool any_passed = false;
    for (const Range *part = range->parts; part < range->parts + range->part_count; part++) {
        if (part->passed)
            unexplained = noisy_difference(unexplained, part->pooled);
        any_passed |= part->passed;
    }
    bool keep_all = !any_passed || noisy_passes(unexplained, tests->inner_risk);
    for (int i = 0; i < range->part_count; i++)
        if (keep_all || range->parts[i].passed)
            keep_passed(tests, &range->parts[i]);
}

/* Segments that did not pass, next to one that is kept. */
typedef struct Stretch {
    Range **first;
    int direction, length;
    NoisyCount rows;
    double width;
} Stretch;

static void lengthen(const RangeTree *tree, Stretch *stretch)
{
    const Range *next = stretch->first[stretch->direction * stretch->length++];
    stretch->rows = noisy_sum(stretch->rows, next->measured);
    stretch->width += range_width(tree, next);
}

/* The rows that a width would hold at the density of a kept segment. */
static double rows_at_density(const RangeTree *tree, const Range *kept, double width)
{
    return fmax(kept->pooled.count, 1) * (width / range_width(tree, kept));
}

/*
 * By how many deviations a stretch clears the lower bar that holds beside kept values. The bar
 * rises with the rows expected there, for a sheer drop is more likely an end than a tail.
 */
static double margin(const Stretch *stretch, double expected, const Range *beside)
{
    const Range *last = stretch->first[stretch->direction * (stretch->length - 1)];
    double drop = expected / sqrt(stretch->rows.variance);
    double bar = last->is_inner ? INNER_BAR : range_is_point(beside) ? POINT_BAR : RANGE_BAR;
    bar += BAR_PER_EXTRA_SEGMENT * (stretch->length - 1);
    bar = fmax(bar, fmin(CLIFF_SHARE * drop, MAX_CLIFF_BAR));
    if (range_is_point(beside) && beside->low != 0)
        bar = fmax(bar, fmin(POINT_CLIFF_SHARE * drop, MAX_POINT_CLIFF_BAR));
    return noisy_deviations(stretch->rows) - bar;
}

/* One by one these counts are mostly noise, so they are pulled towards an even share of `rows`. */
static void keep_stretch(const RangeTree *tree, const Stretch *stretch, double rows)
{
    for (int i = 0; i < stretch->length; i++) {
        Range *range = stretch->first[stretch->direction * i];
        double even = rows * (range_width(tree, range) / stretch->width);
        double spread = even * even + 0.05 * range->measured.variance;
        range->pooled.count = noisy_pool(range->measured, (NoisyCount){even, spread}).count;
        range->kept = range->is_beside = true;
    }
}

/* Keeps a gap between two kept segments, unless the counts show that it is a hole. */
static void bridge_gap(const RangeTree *tree, Range **before, Range **after)
{
    Stretch gap = {before + 1, 1};
    while (gap.first + gap.length < after)
        lengthen(tree, &gap);
    double expected =
        fmin(rows_at_density(tree, *before, gap.width), rows_at_density(tree, *after, gap.width));
    bool is_plausible = expected - gap.rows.count < HOLE_DEVIATIONS * sqrt(gap.rows.variance);
    if ((is_plausible && gap.length <= MAX_WINDOW) || margin(&gap, expected, *before) > 0)
        keep_stretch(tree, &gap, CLAMP(gap.rows.count, is_plausible * expected / 4, expected));
}

/* How far a tail may go. Ranges narrow towards zero, so width alone would not stop it there. */
typedef struct Reach {
    double width, least_magnitude;
} Reach;

/* The stretch after `last` that shows a tail most clearly; empty if none does. */
static Stretch find_tail(const RangeTree *tree, Range **last, int direction, int room, Reach reach)
{
    Stretch stretch = {last + direction, direction};
    Stretch best = {0};
    double best_margin = 0;
    while (stretch.length < LESSER(room, MAX_WINDOW)) {
        const Range *next = stretch.first[direction * stretch.length];
        lengthen(tree, &stretch);
        double magnitude = fmax(fabs(next->low), fabs(next->high)) + tree->feature->whole;
        if (next->kept || stretch.width > reach.width || magnitude <= reach.least_magnitude ||
            !on_same_side(tree, *last, next))
            break;
        double cleared = margin(&stretch, rows_at_density(tree, *last, stretch.width), *last);
        if (cleared > best_margin) {
            best = stretch;
            best_margin = cleared;
        }
    }
    return best;
}

/* A tail never reaches further than a few times the width of the run that it belongs to. */
static void follow_tails(const RangeTree *tree, Range **segments, int count, int direction)
{
    Reach reach = {0};
    for (int room = count - 1; room > 0; room--) {
        Range **segment = &segments[direction > 0 ? count - 1 - room : room];
        double width = range_width(tree, *segment);
        if (!(*segment)->kept)
            reach.width = 0;
        else if ((*segment)->is_beside)
            reach.width = fmax(reach.width - width, 0);
        else
            reach = (Reach){reach.width + TAIL_REACH * width,
                            fmin(fabs((*segment)->low), fabs((*segment)->high)) / TAIL_REACH};
        Stretch tail = find_tail(tree, segment, direction, room, reach);
        keep_stretch(tree, &tail, tail.rows.count);
    }
}

static void keep_neighbours(RangeTree *tree)
{
    Range **segments = ALLOCATE(Range *, tree->finite_count);
    int count = 0;
    for (int segment = 0; segment < tree->finite_count; segment++)
        if (!tree->segments[segment]->is_guess)
            segments[count++] = tree->segments[segment];
    follow_tails(tree, segments, count, 1);
    follow_tails(tree, segments, count, -1);
    for (int segment = 0, last_kept = -1; segment < count; segment++) {
        if (!segments[segment]->kept)
            continue;
        if (last_kept >= 0 && segment > last_kept + 1 &&
            on_same_side(tree, segments[last_kept], segments[segment]))
            bridge_gap(tree, &segments[last_kept], &segments[segment]);
        last_kept = segment;
    }
    deallocate(segments);
}

/* A guess must stand out by itself. If not, the range after it takes the value back. */
static void judge_guesses(RangeTree *tree)
{
    for (int segment = 0; segment < tree->finite_count; segment++) {
        Range *range = tree->segments[segment];
        if (range->is_guess)
            range->kept = noisy_deviations(range->measured) > GUESS_DEVIATIONS &&
                          (range->kept ||
                           (segment + 1 < tree->finite_count && tree->segments[segment + 1]->kept));
    }
}

void find_support(RangeTree *tree, double risk)
{
    Range *root = &tree->root;
    /* Each inner range is tested in windows, and once more for rows that its parts leave over. */
    Tests tests = {tree, risk, 0, risk * INNER_RANGES_RISK / 2};
    tests.inner_risk /= GREATER(tree->range_count - root->part_count, 1);
    for (int i = 0; i < root->part_count && isfinite(root->parts[i].low); i++)
        tests.plausibility += plausibility(&root->parts[i]);

    root->measured = UNMEASURED;
    test_ranges(&tests, root);
    if (tree->focus.length > 0)
        test_focus(&tests, tree->focus);
    for (int i = 0; i < root->part_count; i++)
        if (root->parts[i].passed)
            keep_passed(&tests, &root->parts[i]);
    keep_neighbours(tree);
    judge_guesses(tree);
}
