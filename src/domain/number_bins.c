#include "domain/number_bins.h"

#include "base/common.h"
#include "domain/step.h"

/* A bin is halved while its halves differ by more than this share of its segment's rows. */
#define TOLERANCE 0.03
#define MAX_STEEPNESS 30

typedef struct Filling {
    DomainMode *mode;
    const RangeTree *tree;
    const StepMix *steps;
    Curve curve;
    double tolerance;
} Filling;

static void add_bin(DomainMode *mode, Bin bin, double rows)
{
    bin.weight = bin_weight(rows, mode->count);
    if (mode->bin_count % 16 == 0)
        REALLOCATE(mode->bins, mode->bin_count + 16);
    mode->bins[mode->bin_count++] = bin;
}

void add_point_bin(DomainMode *mode, double value, double rows)
{
    add_bin(mode, (Bin){BIN_NUMBERS, 1, value, value}, rows);
}

/* How many multiples lie in a range, over how many usually lie in one so wide. */
static double richness(const RangeTree *tree, double low, double high, double step)
{
    if (!step_resolves(low, step) || !step_resolves(high, step))
        return 1;
    return (steps_below(high, step) - steps_above(low, step) + 1) * step /
           range_width(tree, &(Range){low, high});
}

/* A bin for each step that has a multiple in the range. */
static void add_even_bins(const Filling *filling, double low, double high, double rows)
{
    const StepMix *mix = filling->steps;
    double shares[MAX_STEPS + 1], total = 0;
    for (int i = 0; i < mix->count; i++)
        total += shares[i] = mix->shares[i] * richness(filling->tree, low, high, mix->steps[i]);
    for (int i = 0; i < mix->count; i++) {
        Bin bin = {BIN_NUMBERS, 1, low, high, mix->steps[i]};
        if (shares[i] > 0 && bin_restrict(&bin, low, high) > 0)
            add_bin(filling->mode, bin, rows * (shares[i] / total));
    }
}

static void add_curved_bins(const Filling *filling, double low, double high, double rows)
{
    const RangeTree *tree = filling->tree;
    double end = high + tree->feature->whole, middle = low + (end - low) / 2;
    middle = tree->feature->whole ? floor(middle) : middle;
    if (filling->curve.direction != 0 && middle > low && middle <= high) {
        double before = value_before(tree, middle), step = filling->steps->steps[0];
        double lower = curve_share(&filling->curve, low, middle);
        double upper = curve_share(&filling->curve, middle, end);
        double lower_rows = rows * (lower / (lower + upper));
        if (fabs(lower_rows - rows * ((middle - low) / (end - low))) > filling->tolerance / 2 &&
            richness(tree, low, before, step) > 0 && richness(tree, middle, high, step) > 0) {
            add_curved_bins(filling, low, before, lower_rows);
            add_curved_bins(filling, middle, high, rows - lower_rows);
            return;
        }
    }
    add_even_bins(filling, low, high, rows);
}

/* How much the log density rises over a segment's width, judged by one neighbour; NaN if none. */
static double rise_from(const RangeTree *tree, int segment, int direction)
{
    if (segment + direction < 0 || segment + direction >= tree->finite_count)
        return NAN;
    const Range *range = tree->segments[segment], *other = tree->segments[segment + direction];
    if (!(other->estimate.count > 0) || !on_same_side(tree, range, other))
        return NAN;
    double widths = range_width(tree, other) / range_width(tree, range);
    return direction * log(other->estimate.count / range->estimate.count / widths) * 2 /
           (1 + widths);
}

/* An exponential that follows the neighbours, the gentler one mostly, and is level at a peak. */
static Curve slope_of(const RangeTree *tree, int segment)
{
    const Range *range = tree->segments[segment];
    double a = rise_from(tree, segment, -1), b = rise_from(tree, segment, 1);
    double rise = isnan(a)    ? fmax(b, 0)
                  : isnan(b)  ? fmin(a, 0)
                  : a * b > 0 ? 2 * a * b / (a + b)
                              : 0;
    if (!(fabs(rise) > 0))
        return (Curve){0};
    int direction = rise < 0 ? 1 : -1;
    return (Curve){direction, range_edge(tree, range, -direction),
                   range_width(tree, range) / fmin(fabs(rise), MAX_STEEPNESS), 0,
                   range_edge(tree, range, direction)};
}

void add_segment_bins(DomainMode *mode, const RangeTree *tree, int segment, double rows,
                      const StepMix *steps)
{
    const Range *range = tree->segments[segment];
    Curve curve = range->curve.direction ? range->curve : slope_of(tree, segment);
    double low = range->low, high = range->high, step = steps->steps[0];
    double end = tree->feature->whole ? floor(curve.end) : curve.end;
    if (curve.direction != 0)
        *(curve.direction > 0 ? &high : &low) = CLAMP(end, range->low, range->high);
    if (low == high && (range->passed || richness(tree, low, high, step) > 0)) {
        add_point_bin(mode, low, rows);
    } else if (richness(tree, low, high, step) > 0) {
        add_curved_bins(&(Filling){mode, tree, steps, curve, TOLERANCE * rows}, low, high, rows);
    } else {
        /* The values keep to a step that this segment lacks, so its rows are noise: round them. */
        double nearest = step_multiple(rint(low / step), step);
        if (nearest == 0 && !tree->segments[segment_of(tree, (Cell){0})]->kept)
            nearest = copysign(step, low);
        add_point_bin(mode, CLAMP(nearest, tree->root.low, tree->root.high), rows);
    }
}
