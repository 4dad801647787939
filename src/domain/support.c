#include "domain/support.h"

#include "base/common.h"

/* How the risk is divided. The first ranges get most, because finding anything starts there. */
#define FIRST_RANGES_RISK 0.7
#define INNER_RANGES_RISK 0.2
#define NULL_RISK 0.07
#define NOT_FINITE_RISK 0.01 /* for each of three */

#define MAX_WINDOW 8
#define GUESS_DEVIATIONS 3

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

static double risk_at(const Tests *tests, const Range *parent, const Range *part)
{
    if (parent != &tests->tree->root)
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
            if (noisy_passes(sum, 1) && noisy_passes(sum, share * risk_at(tests, range, first)))
                for (int i = 0; i < length; i++)
                    first[i].passed = true;
        }
    }
}

static void test_ranges(const Tests *tests, Range *range)
{
    range->passed = range->kept = false;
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

/* The rows that a stretch would hold at the density of a kept tip. */
static double rows_at_density(const RangeTree *tree, const Range *kept, double width)
{
    return fmax(kept->measured.count, 1) * (width / range_width(tree, kept));
}

/*
 * The lower bar for a stretch beside kept values. It rises with the rows `expected` there, for
 * a sheer drop is more likely an end than a tail: a constant stays constant.
 */
static bool shows_rows(NoisyCount stretch, double expected, const Range *beside)
{
    double least = range_is_point(beside) ? 2 : 1.5;
    double bar = 0.02 * expected / sqrt(stretch.variance);
    return noisy_deviations(stretch) > CLAMP(bar, least, 5);
}

/* Keeps a gap between two kept tips, unless the counts show that it is a hole. */
static void bridge_gap(const RangeTree *tree, Range **tips, int before, int after)
{
    NoisyCount gap = {0};
    double width = 0;
    for (int tip = before + 1; tip < after; tip++) {
        gap = noisy_sum(gap, tips[tip]->measured);
        width += range_width(tree, tips[tip]);
    }
    double expected =
        fmin(rows_at_density(tree, tips[before], width), rows_at_density(tree, tips[after], width));
    if (expected - gap.count < 2.5 * sqrt(gap.variance) || shows_rows(gap, expected, tips[before]))
        for (int tip = before + 1; tip < after; tip++)
            tips[tip]->kept = true;
}

/* Follows each run of kept tips outwards for as long as the counts show a tail. */
static void follow_tails(const RangeTree *tree, Range **tips, int count, int direction)
{
    double run_width = 0;
    for (int tip = direction > 0 ? 0 : count - 1; tip >= 0 && tip < count; tip += direction) {
        Range *range = tips[tip];
        double width = range_width(tree, range);
        if (!range->kept && run_width > 0 && width / 5 <= run_width) {
            const Range *last = tips[tip - direction];
            range->kept = on_same_side(tree, last, range) &&
                          shows_rows(range->measured, rows_at_density(tree, last, width), last);
        }
        run_width = range->kept ? run_width + width : 0;
    }
}

static void keep_neighbours(RangeTree *tree)
{
    Range **tips = ALLOCATE(Range *, tree->finite_count);
    int count = 0;
    for (int tip = 0; tip < tree->finite_count; tip++)
        if (!tree->tips[tip]->is_guess)
            tips[count++] = tree->tips[tip];
    follow_tails(tree, tips, count, 1);
    follow_tails(tree, tips, count, -1);
    for (int tip = 0, last_kept = -1; tip < count; tip++) {
        if (!tips[tip]->kept)
            continue;
        if (last_kept >= 0 && tip > last_kept + 1 && on_same_side(tree, tips[last_kept], tips[tip]))
            bridge_gap(tree, tips, last_kept, tip);
        last_kept = tip;
    }
    release(tips);
}

/* A guess must stand out by itself. If not, the range after it takes the value back. */
static void judge_guesses(RangeTree *tree)
{
    for (int tip = 0; tip < tree->finite_count; tip++) {
        Range *range = tree->tips[tip];
        if (range->is_guess)
            range->kept =
                noisy_deviations(range->measured) > GUESS_DEVIATIONS &&
                (range->kept || (tip + 1 < tree->finite_count && tree->tips[tip + 1]->kept));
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
    for (int i = 0; i < root->part_count; i++)
        if (root->parts[i].passed)
            keep_passed(&tests, &root->parts[i]);
    keep_neighbours(tree);
    judge_guesses(tree);
}
