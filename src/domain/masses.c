#include "domain/masses.h"

#include "base/common.h"

/* The least squared error of a prediction: relative to itself, and to the noise's variance. */
#define LEAST_ROUGHNESS 0.04
#define LEAST_SPREAD 0.03
/* A count further off than this many variances is taken to be a real spike. */
#define SURPRISE_VARIANCES 4

/* Bottom-up. Segments that are not kept count as empty, which keeps their noise out of the sums. */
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

/*
 * Empirical Bayes: pulls each count towards the smooth prediction, less so the rougher the parts
 * prove to be, and hardly at all if it is far off, as a point mass is.
 */
static void shrink_to_prediction(const Range *range, Range **parts, NoisyCount *counts, int size)
{
    double shares = 1e-12;
    for (int i = 0; i < size; i++)
        shares += parts[i]->expected_share;
    double scale = range->estimate.count / shares;
    double excess = 0;
    double squares = 1e-12;
    for (int i = 0; i < size; i++) {
        double expected = scale * parts[i]->expected_share;
        excess += pow(counts[i].count - expected, 2) - counts[i].variance;
        squares += expected * expected;
    }
    double roughness = fmax(excess / squares, LEAST_ROUGHNESS);
    for (int i = 0; i < size; i++) {
        double expected = scale * parts[i]->expected_share;
        double surprise =
            pow(counts[i].count - expected, 2) - SURPRISE_VARIANCES * counts[i].variance;
        double spread =
            roughness * expected * expected + LEAST_SPREAD * counts[i].variance + fmax(surprise, 0);
        if (!parts[i]->is_guess)
            counts[i] = noisy_pool(counts[i], (NoisyCount){expected, spread});
    }
}

/* Top-down. */
static void share_out(Range *range, bool has_prediction)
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
    if (has_prediction)
        shrink_to_prediction(range, parts, counts, size);
    fit_to_total(counts, size, range->estimate);
    for (int i = 0; i < size; i++) {
        parts[i]->estimate = counts[i];
        share_out(parts[i], true);
    }
    deallocate(parts);
    deallocate(counts);
}

void estimate_masses(RangeTree *tree, NoisyCount rows)
{
    pool_kept(&tree->root);
    tree->root.estimate = rows;
    share_out(&tree->root, false);
}

double kept_extent(const RangeTree *tree)
{
    double extent = DBL_TRUE_MIN;
    for (int segment = 0; segment < tree->finite_count; segment++)
        extent += tree->segments[segment]->kept ? range_width(tree, tree->segments[segment]) : 0;
    return fmin(extent, DBL_MAX);
}
