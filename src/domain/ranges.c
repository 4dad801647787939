#include "domain/ranges.h"

#include "base/common.h"
#include "domain/step.h"

/* Outside these powers of ten, the first ranges span FAR_DECADES each. */
#define NEAR_LOW_DECADE (-20)
#define NEAR_HIGH_DECADE 20
#define FAR_DECADES 10
#define MAX_CUTS 512
#define HOURS 24
/* A time of day is cut at minutes or quarters of an hour, if they are this near the wanted step. */
#define STEP_TOLERANCE 2.3

typedef struct Cuts {
    const RangeTree *tree;
    Range *range;
    int count;
    double starts[MAX_CUTS];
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

static int list_magnitudes(const RangeTree *tree, double *magnitudes)
{
    bool whole = tree->feature->whole;
    int count = 0;
    if (tree->hour > 0) {
        for (; count < HOURS; count++)
            magnitudes[count] = fmax(count * tree->hour, 1);
        return count;
    }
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

/* An hour in the steps of a time of day, or 0 for any other feature. */
static double find_hour(const Feature *feature)
{
    for (int i = 0; i < feature->step_count && feature->whole && feature->min == 0; i++)
        if (fabs(feature->max - HOURS * feature->steps[i]) <= 1)
            return feature->steps[i];
    return 0;
}

RangeTree *range_tree_open(const Feature *feature)
{
    RangeTree *tree = ALLOCATE(RangeTree, 1);
    tree->feature = feature;
    tree->hour = find_hour(feature);
    Range *root = &tree->root;
    root->low = fmax(feature->whole ? ceil(feature->min) : feature->min, -DBL_MAX) + 0.0;
    root->high = fmin(feature->whole ? floor(feature->max) : feature->max, DBL_MAX);
    root->high = fmax(root->high, root->low);

    double magnitudes[MAX_CUTS / 2];
    int count = list_magnitudes(tree, magnitudes);
    Cuts cuts = {tree, root, 1, {root->low}};
    if (feature->whole && root->high - root->low < FEW_VALUES)
        for (int i = 1; i < FEW_VALUES; i++)
            cut_at(&cuts, root->low + i);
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

static void free_parts(Range *range)
{
    for (int i = 0; i < range->part_count; i++)
        free_parts(&range->parts[i]);
    deallocate(range->parts);
}

void range_tree_close(RangeTree *tree)
{
    free_parts(&tree->root);
    deallocate(tree->segments);
    deallocate(tree->starts);
    key_table_free(&tree->values);
    deallocate(tree->value_rows);
    deallocate(tree);
}

int segment_of(const RangeTree *tree, Cell cell)
{
    double value = cell.number;
    if (!isfinite(value))
        return tree->finite_count + (cell_is_null(cell) ? 3 : isnan(value) ? 2 : value > 0);
    const double *start = tree->starts;
    for (int size = tree->finite_count; size > 1; size -= size / 2)
        start = start[size / 2] <= value ? start + size / 2 : start;
    return (int)(start - tree->starts);
}

int item_of(const void *context, Cell cell)
{
    const RangeTree *tree = context;
    int value = key_table_find(&tree->values, cell.key);
    return value < 0 ? segment_of(tree, cell) : tree->segment_count + value;
}

void add_exact_value(RangeTree *tree, Cell cell, NoisyCount rows)
{
    if (tree->values.size % 64 == 0)
        REALLOCATE(tree->value_rows, tree->values.size + 64);
    tree->value_rows[key_table_add(&tree->values, cell.key)] = rows;
    for (Range *range = &tree->root; range->part_count > 0;) {
        for (range = range->parts; range->high < cell.number;)
            range++;
        range->measured = noisy_difference(range->measured, rows);
    }
}

NoisyCount exact_rows(const RangeTree *tree)
{
    NoisyCount sum = {0};
    for (int value = 0; value < tree->values.size; value++)
        sum = noisy_sum(sum, tree->value_rows[value]);
    return sum;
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

/* In a tail, the cuts go where the rows are expected, and as far again. */
static void choose_cuts(Cuts *cuts, int parts)
{
    Range span = *cuts->range;
    bool whole = cuts->tree->feature->whole;
    if (span.curve.direction > 0)
        span.high =
            CLAMP(span.curve.end + (span.curve.end - span.low), span.low + whole, span.high);
    if (span.curve.direction < 0)
        span.low =
            CLAMP(span.curve.end - (span.high - span.curve.end), span.low, span.high - whole);
    double magnitude = fmax(fabs(span.low), fabs(span.high));
    double wanted = range_width(cuts->tree, &span) / parts, step = fmax(round_step(wanted), whole);
    const Feature *feature = cuts->tree->feature;
    for (int i = 0; i < feature->step_count && cuts->tree->hour > 0; i++)
        if (fabs(log(feature->steps[i] / wanted)) < log(STEP_TOLERANCE) &&
            2 * feature->steps[i] <= wanted * parts + 1)
            step = feature->steps[i];
    if (cuts->tree->hour == 0 && magnitude / 100 > fmin(fabs(span.low), fabs(span.high))) {
        cut_at_decades(cuts);
    } else if (step_resolves(magnitude, step)) {
        step = magnitude < 10 ? fmin(step, 1) : step;
        double first = steps_below(span.low, step);
        for (int i = 0; i <= (int)(steps_above(span.high, step) - first); i++)
            cut_at(cuts, step_multiple(first + i, step));
    } else {
        for (int i = 0; i <= parts; i++)
            cut_at(cuts, span.low + (span.high - span.low) * ((double)i / parts));
    }
}

void split_segments(RangeTree *tree, const double *parts)
{
    for (int segment = 0; segment < tree->finite_count; segment++) {
        Range *range = tree->segments[segment];
        if (!(parts[segment] >= 2) || range_is_point(range))
            continue;
        Cuts cuts = {tree, range, 1, {range->low}};
        choose_cuts(&cuts, (int)fmin(parts[segment], MAX_PARTS));
        if (cuts.count > 1) {
            make_parts(&cuts, 0);
            tree->range_count += cuts.count;
        }
    }
    list_segments(tree);
}
