#include "domain/support.h"

#include "base/common.h"
#include "domain/tails.h"

/* How the risk is divided. The first ranges get most, because finding anything starts there. */
#define FIRST_RANGES_RISK 0.75
#define INNER_RANGES_RISK 0.15
#define NULL_RISK 0.07
#define NOT_FINITE_RISK 0.01 /* for each of three */
#define MAX_WINDOW 8
/* The least squared error of taking a range to be even, relative to its rows. */
#define LEAST_ROUGHNESS 0.02

typedef struct Tests {
    const RangeTree *tree;
    double risk;
    double plausibility; /* summed over the first ranges */
} Tests;

/* Everyday magnitudes get more of the risk, and so a lower threshold, than extreme ones. */
static double plausibility(const Range *range)
{
    double decades = range->low == 0 ? 0 : fabs(log10(fabs(range->low)));
    return (range->low < 0 ? 0.2 : 1) / (1 + decades * decades / 4);
}

static double risk_at(const Tests *tests, const Range *part)
{
    const RangeTree *tree = tests->tree;
    if (part->is_inner)
        return tests->risk * INNER_RANGES_RISK / (tree->range_count - tree->root.part_count);
    if (part->is_null)
        return tree->feature->nullable ? tests->risk * NULL_RISK : 0;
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
            /* The first test only spares working out the risk. */
            if (noisy_deviations(sum) > 2 && noisy_passes(sum, share * risk_at(tests, first)))
                for (int i = 0; i < length; i++)
                    first[i].passed = true;
        }
    }
}

static void test_ranges(const Tests *tests, Range *range)
{
    range->passed = range->kept = false;
    range->curve = (Curve){0};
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

/* Keeps the parts that passed, or all if the rows of this range are too thinly spread for any. */
static void keep_passed(Range *range)
{
    range->passed = range->kept = true;
    bool any_passed = false;
    for (int i = 0; i < range->part_count; i++)
        any_passed |= range->parts[i].passed;
    for (int i = 0; i < range->part_count; i++)
        if (!any_passed || range->parts[i].passed)
            keep_passed(&range->parts[i]);
}

/* Segments that are not kept count as empty, which keeps their noise out of the sums. */
static void pool_kept(Range *range)
{
    range->estimate = (NoisyCount){0};
    if (range->part_count == 0)
        return;
    NoisyCount sum = {0};
    range->kept = false;
    for (Range *part = range->parts; part < range->parts + range->part_count; part++) {
        pool_kept(part);
        if (part->kept)
            sum = noisy_sum(sum, part->pooled);
        range->kept |= part->kept;
    }
    range->pooled = range->kept ? noisy_pool(range->measured, sum) : sum;
}

/* Empirical Bayes: pulls the counts towards an even density, as far as noise explains the rest. */
static void smooth(const RangeTree *tree, Range **parts, NoisyCount *counts, int size)
{
    double rows = 0, width = 0, excess = 0, squares = DBL_MIN;
    for (int i = 0; i < size; i++) {
        rows += counts[i].count;
        width += range_width(tree, parts[i]);
    }
    for (int i = 0; i < size; i++) {
        double even = rows * (range_width(tree, parts[i]) / width);
        excess += pow(counts[i].count - even, 2) - counts[i].variance;
        squares += even * even;
    }
    double roughness = fmax(excess / squares, LEAST_ROUGHNESS);
    for (int i = 0; i < size; i++) {
        double even = rows * (range_width(tree, parts[i]) / width);
        double surprise = fmax(pow(counts[i].count - even, 2) - 4 * counts[i].variance, 0);
        counts[i] =
            noisy_pool(counts[i], (NoisyCount){even, roughness * even * even + surprise + 1});
    }
}

static void share_out(const RangeTree *tree, Range *range)
{
    if (range->part_count == 0 || !range->kept)
        return;
    Range **parts = ALLOCATE(Range *, range->part_count);
    NoisyCount *counts = ALLOCATE(NoisyCount, range->part_count);
    int size = 0;
    for (Range *part = range->parts; part < range->parts + range->part_count; part++) {
        if (part->kept) {
            parts[size] = part;
            counts[size++] = part->pooled;
        }
    }
    if (range != &tree->root)
        smooth(tree, parts, counts, size);
    fit_to_total(counts, size, range->estimate);
    for (int i = 0; i < size; i++) {
        parts[i]->estimate = counts[i];
        share_out(tree, parts[i]);
    }
    deallocate(parts);
    deallocate(counts);
}

void estimate_ranges(RangeTree *tree, NoisyCount rows, double risk, bool with_tails)
{
    Range *root = &tree->root;
    Tests tests = {tree, risk};
    for (int i = 0; i < root->part_count && isfinite(root->parts[i].low); i++)
        tests.plausibility += plausibility(&root->parts[i]);
    root->measured = UNMEASURED;
    test_ranges(&tests, root);
    if (root->passed)
        keep_passed(root);
    if (with_tails)
        follow_tails(tree, noisy_difference(rows, exact_rows(tree)));
    pool_kept(root);
    NoisyCount parts[] = {root->pooled, exact_rows(tree)};
    if (root->kept)
        fit_to_total(parts, tree->values.size > 0 ? 2 : 1, rows);
    root->estimate = parts[0];
    share_out(tree, root);
}
