#include "domain/slope.h"

#include "base/common.h"

#define MAX_STEEPNESS 1e9
/* The density at an end with nothing beyond it, over the segment's mean. */
#define OPEN_END_DENSITY 0.8
/* No count is taken to be less than this many deviations. */
#define LEAST_DEVIATIONS 0.3

/* In logarithms, because widths span the whole range of doubles. */
static double log_density(const RangeTree *tree, const Range *range)
{
    double count = fmax(range->estimate.count, LEAST_DEVIATIONS * sqrt(range->estimate.variance));
    return log(count) - log(range_width(tree, range));
}

/* The next segment in a direction, passing over guesses; -1 if nothing kept lies there. */
static int neighbour(const RangeTree *tree, int segment, int direction)
{
    int next = segment + direction;
    while (next >= 0 && next < tree->finite_count && tree->segments[next]->is_guess)
        next += direction;
    return next >= 0 && next < tree->finite_count && tree->segments[next]->kept ? next : -1;
}

/* Interpolates the log density between the middles of the segment and its neighbour; 0 if none. */
static double density_at_end(const RangeTree *tree, int segment, int direction)
{
    int next = neighbour(tree, segment, direction);
    if (next < 0)
        return 0;
    const Range *range = tree->segments[segment];
    double beside = log_density(tree, tree->segments[next]);
    if (range_is_point(tree->segments[next])) {
        /* A point mass says nothing about the values around it. */
        int beyond = neighbour(tree, next, direction);
        if (beyond < 0)
            return 0;
        beside = fmin(beside, log_density(tree, tree->segments[beyond]));
    }
    double nearness = 1 / (1 + range_width(tree, tree->segments[next]) / range_width(tree, range));
    double density = exp(nearness * (beside - log_density(tree, range)));
    return CLAMP(density, 1 / MAX_STEEPNESS, MAX_STEEPNESS);
}

Slope slope_of_segment(const RangeTree *tree, int segment)
{
    const Range *range = tree->segments[segment];
    Slope slope = {range->low, range_width(tree, range), tree->feature->whole, 1, 1};
    double at_low = density_at_end(tree, segment, -1);
    double at_high = density_at_end(tree, segment, 1);
    if (at_low > 0 || at_high > 0) {
        slope.at_low = at_low > 0 ? at_low : OPEN_END_DENSITY / fmax(at_high, 1);
        slope.at_high = at_high > 0 ? at_high : OPEN_END_DENSITY / fmax(at_low, 1);
    }
    return slope;
}

/* A rational quadratic, which rises from 0 to 1 whatever its positive slopes at the ends. */
static double share_below(Slope slope, double offset)
{
    double t = CLAMP(offset / slope.width, 0, 1);
    double bend = t * (1 - t);
    return (t * t + slope.at_low * bend) / (1 + (slope.at_low + slope.at_high - 2) * bend);
}

double slope_share(Slope slope, double low, double high)
{
    return fmax(
        share_below(slope, high - slope.low + slope.unit) - share_below(slope, low - slope.low), 0);
}
