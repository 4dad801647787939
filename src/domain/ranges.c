#include "domain/ranges.h"

#include "base/common.h"
#include "domain/slope.h"
#include "domain/step.h"

/* Outside these powers of ten, the first ranges span FAR_DECADES each. */
#define NEAR_LOW_DECADE (-20)
#define NEAR_HIGH_DECADE 20
#define FAR_DECADES 10
#define MAX_PARTS 20
#define MAX_CUTS 512
/* Spilt rows are first cut at this share of the width that they would fill at the end's density. */
#define SPILL_SHARE 0.6

typedef struct Cuts {
    const RangeTree *tree;
    Range *range;
    int count;
    double starts[MAX_CUTS];
    bool is_guess[MAX_CUTS];
} Cuts;

double value_before(const RangeTree *tree, double value)
{
    return fmin(value - tree->feature->whole, nextafter(value, -INFINITY));
}

static double value_after(const RangeTree *tree, double value)
{
    return -value_before(tree, -value) + 0.0;
}

bool on_same_side(const RangeTree *tree, const Range *a, const Range *b)
{
    if (!isfinite(a->low) || !isfinite(b->low))
        return false;
    /* Among whole numbers, zero lies right beside one. Among floats it is on its own. */
    return (a->low < 0) == (b->low < 0) && (tree->feature->whole || (a->low == 0) == (b->low == 0));
}

static double decimal(double digit, int decade)
{
    return decade < 0 && decade > DBL_MIN_10_EXP ? digit / pow(10, -decade)
                                                 : digit * pow(10, decade);
}

/* Starts a new part here, unless that would leave a part empty. */
static void cut_at(Cuts *cuts, double start)
{
    if (start > cuts->starts[cuts->count - 1] && start <= cuts->range->high &&
        cuts->count < MAX_CUTS)
        cuts->starts[cuts->count++] = start;
}

static void make_parts(const Cuts *cuts, int spare)
{
    Range *range = cuts->range;
    range->parts = ALLOCATE(Range, cuts->count + spare);
    range->part_count = cuts->count;
    for (int i = 0; i < cuts->count; i++) {
        bool is_last = i + 1 == cuts->count;
        range->parts[i] = (Range){
            .low = cuts->starts[i],
            .high = is_last ? range->high : value_before(cuts->tree, cuts->starts[i + 1]),
            .is_inner = range != &cuts->tree->root,
            .is_guess = cuts->is_guess[i],
            .measured = UNMEASURED,
        };
    }
}

static void add_segments(RangeTree *tree, Range *range)
{
    for (int i = 0; i < range->part_count; i++)
        add_segments(tree, &range->parts[i]);
    if (range->part_count > 0)
        return;
    tree->starts[tree->segment_count] = range->low;
    tree->segments[tree->segment_count++] = range;
    tree->finite_count += isfinite(range->low) != 0;
}

static void list_segments(RangeTree *tree)
{
    REALLOCATE(tree->segments, tree->range_count);
    REALLOCATE(tree->starts, tree->range_count);
    tree->segment_count = tree->finite_count = 0;
    add_segments(tree, &tree->root);
}

static int list_magnitudes(bool whole, double *magnitudes)
{
    int count = 0;
    if (!whole)
        magnitudes[count++] = DBL_TRUE_MIN;
    for (int decade = whole ? 0 : -300; decade <= 300; decade++) {
        bool is_near = decade >= NEAR_LOW_DECADE && decade < NEAR_HIGH_DECADE;
        for (int digit = 1; digit <= 5; digit++) {
            bool is_small_count = whole && decade == 0;
            if (is_near ? digit < 3 || digit == 5 || is_small_count
                        : digit == 1 && decade % FAR_DECADES == 0)
                magnitudes[count++] = decimal(digit, decade);
        }
    }
    return count;
}

RangeTree *range_tree_open(const Feature *feature)
{
    RangeTree *tree = ALLOCATE(RangeTree, 1);
    tree->feature = feature;
    Range *root = &tree->root;
    root->low = fmax(feature->whole ? ceil(feature->min) : feature->min, -DBL_MAX) + 0.0;
    root->high = fmin(feature->whole ? floor(feature->max) : feature->max, DBL_MAX);
    root->high = fmax(root->high, root->low);

    double magnitudes[MAX_CUTS / 2];
    int count = list_magnitudes(feature->whole, magnitudes);
    Cuts cuts = {tree, root, 1, {root->low}};
    for (int i = count - 1; i >= 0; i--)
        cut_at(&cuts, value_after(tree, -magnitudes[i]));
    for (int i = 0; i < count; i++)
        cut_at(&cuts, magnitudes[i]);

    static const double specials[] = {-INFINITY, INFINITY, NAN, NAN};
    make_parts(&cuts, COUNT_OF(specials));
    for (int i = 0; i < COUNT_OF(specials); i++)
        root->parts[root->part_count++] = (Range){specials[i], specials[i], .measured = UNMEASURED};
    root->parts[root->part_count - 1].is_null = true;
    tree->range_count = root->part_count;
    list_segments(tree);
    return tree;
}

static void release_parts(Range *range)
{
    for (int i = 0; i < range->part_count; i++)
        release_parts(&range->parts[i]);
    deallocate(range->parts);
}

void range_tree_close(RangeTree *tree)
{
    release_parts(&tree->root);
    deallocate(tree->segments);
    deallocate(tree->starts);
    deallocate(tree);
}

int segment_of(const void *context, Cell cell)
{
    const RangeTree *tree = context;
    double value = cell.number;
    if (!isfinite(value))
        return tree->finite_count + (cell_is_null(cell) ? 3 : isnan(value) ? 2 : value > 0);
    const double *start = tree->starts;
    for (int size = tree->finite_count; size > 1; size -= size / 2)
        start = start[size / 2] <= value ? start + size / 2 : start;
    return (int)(start - tree->starts);
}

static void cut_at_decades(Cuts *cuts)
{
    double low = cuts->range->low;
    int first = (int)floor(log10(fabs(low)));
    for (int i = 0; i <= 2 * FAR_DECADES; i++)
        cut_at(cuts, low > 0 ? decimal(1, first + i) : -decimal(1, first - i));
}

/* The nearest of 1, 2 or 5 times a power of ten. */
static double round_step(double step)
{
    int decade = (int)floor(log10(fmax(step, DBL_TRUE_MIN)));
    double lead = step / decimal(1, decade);
    return decimal(lead < 1.5 ? 1 : lead < 3.2 ? 2 : lead < 7.1 ? 5 : 10, decade);
}

/* The greatest power of ten that has a multiple in the range, or else less than `step`. */
static double roundest_power(const Range *range, double step)
{
    int decade = (int)floor(log10(fmax(fabs(range->low), fabs(range->high))));
    for (;; decade--) {
        double power = decimal(1, decade);
        if (power < step || steps_above(range->low, power) <= steps_below(range->high, power))
            return power;
    }
}

static void cut_at_multiples(Cuts *cuts, double step)
{
    const Range *range = cuts->range;
    double roundest = roundest_power(range, step);
    /* A round number that is a fair part of its step is counted singly, but is no mere guess. */
    bool is_negligible = step >= 10 || !cuts->tree->feature->whole;
    bool may_guess = roundest >= step && (is_negligible || (step > 1 && roundest >= 10));
    double first = steps_above(range->low, step);
    for (int i = 0; i <= (int)(steps_below(range->high, step) - first); i++) {
        double start = step_multiple(first + i, step);
        cut_at(cuts, start);
        if (may_guess && is_multiple(start, roundest) && cuts->starts[cuts->count - 1] == start) {
            cuts->is_guess[cuts->count - 1] = is_negligible;
            cut_at(cuts, value_after(cuts->tree, start));
        }
    }
}

/* For rows that spill just over one end of a wide range, and probably stop within `reach`. */
static void cut_near_end(Cuts *cuts, double reach, bool at_low)
{
    double end = at_low ? cuts->range->low : value_after(cuts->tree, cuts->range->high);
    cut_at(cuts, at_low ? end + reach : end - 3 * reach);
    cut_at(cuts, at_low ? end + 3 * reach : end - reach);
}

static void choose_cuts(Cuts *cuts, int parts, Slope slope)
{
    const Range *range = cuts->range;
    double magnitude = fmax(fabs(range->low), fabs(range->high));
    if (magnitude / 100 > fmin(fabs(range->low), fabs(range->high))) {
        cut_at_decades(cuts);
        return;
    }
    double width = range_width(cuts->tree, range);
    double step = fmax(round_step(width / parts), cuts->tree->feature->whole);
    double reach = round_step(SPILL_SHARE * (width / fmax(slope.at_low, slope.at_high)));
    reach = fmax(reach, cuts->tree->feature->whole);
    if (reach < step * 0.6 && reach < width / 3) {
        cut_near_end(cuts, reach, slope.at_low > slope.at_high);
    } else if (step_resolves(magnitude, step)) {
        cut_at_multiples(cuts, magnitude < 10 ? fmin(step, 1) : step);
    } else {
        for (int i = 1; i < parts; i++)
            cut_at(cuts, range->low + (range->high - range->low) * ((double)i / parts));
    }
}

static void split_segment(RangeTree *tree, int segment, int parts)
{
    Range *range = tree->segments[segment];
    Slope slope = slope_of_segment(tree, segment);
    Cuts cuts = {tree, range, 1, {range->low}};
    choose_cuts(&cuts, parts, slope);
    if (cuts.count < 2)
        return;
    make_parts(&cuts, 0);
    tree->range_count += cuts.count;
    for (Range *part = range->parts; part < range->parts + range->part_count; part++)
        part->expected_share = slope_share(slope, part->low, part->high);
}

void split_segments(RangeTree *tree, const double *parts)
{
    for (int segment = 0; segment < tree->finite_count; segment++)
        if (parts[segment] >= 2 && !range_is_point(tree->segments[segment]))
            split_segment(tree, segment, (int)fmin(parts[segment], MAX_PARTS));
    list_segments(tree);
}
