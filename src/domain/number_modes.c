#include "domain/number_modes.h"

#include "base/common.h"
#include "domain/masses.h"
#include "domain/number_bins.h"
#include "privacy/marginals.h"

#define MAX_ORDERED_MODES 32
#define MAX_EXACT_MODES 64
/* In heavy noise there are fewer, so that each holds this many deviations. */
#define MODE_DEVIATIONS 2
#define LEAST_MODE_LIMIT 12

/* A run of segments that will be one mode. */
typedef struct Group {
    int first, last;
    double size; /* the sum of its shares of the rows and of the width */
    bool is_point_mass;
} Group;

typedef struct Coding {
    const RangeTree *tree;
    int *mode_of_segment;
} Coding;

static int mode_of(const void *context, Cell cell)
{
    const Coding *coding = context;
    return coding->mode_of_segment[segment_of(coding->tree, cell)];
}

static int ordered_mode_limit(const Survey *survey)
{
    if (curator_noise(survey->curator, survey->spent) == 0)
        return MAX_EXACT_MODES;
    double affordable =
        survey->rows.count / (MODE_DEVIATIONS * survey_noise(survey, survey->spent));
    return (int)CLAMP(affordable, LEAST_MODE_LIMIT, MAX_ORDERED_MODES);
}

static bool holds_rows(const Range *segment)
{
    return segment->kept && segment->estimate.count > 0;
}

static int list_groups(const RangeTree *tree, int limit, Group *groups)
{
    double extent = kept_extent(tree);
    int count = 0;
    for (int segment = 0; segment < tree->finite_count; segment++) {
        const Range *range = tree->segments[segment];
        if (!holds_rows(range))
            continue;
        double share = range->estimate.count / tree->root.estimate.count;
        double size = share + range_width(tree, range) / extent;
        groups[count++] =
            (Group){segment, segment, size, range_is_point(range) && share * limit > 1};
    }
    return count;
}

/* Merges the smallest neighbours until few enough are left. Point masses merge last. */
static int merge_groups(Group *groups, int count, int limit)
{
    for (; count > limit; count--) {
        int best = 0;
        double least = INFINITY;
        for (int i = 0; i + 1 < count; i++) {
            double cost = groups[i].size + groups[i + 1].size + groups[i].is_point_mass +
                          groups[i + 1].is_point_mass;
            if (cost < least) {
                least = cost;
                best = i;
            }
        }
        Group *merged = &groups[best];
        merged->last = merged[1].last;
        merged->size += merged[1].size;
        merged->is_point_mass |= merged[1].is_point_mass;
        memmove(merged + 1, merged + 2, (count - best - 2) * sizeof *merged);
    }
    return count;
}

/* Counts by the largest ranges that fit, whose errors are less than the sum of their parts'. */
static NoisyCount rows_within(const Range *range, double low, double high)
{
    NoisyCount rows = {0};
    for (const Range *part = range->parts; part < range->parts + range->part_count; part++) {
        if (part->low >= low && part->high <= high)
            rows = noisy_sum(rows, part->estimate);
        else if (part->low <= high && part->high >= low)
            rows = noisy_sum(rows, rows_within(part, low, high));
    }
    return rows;
}

/* Each finite segment goes to the mode that spans it, or else to the nearest. */
static void code_finite_segments(const RangeTree *tree, const Group *groups, int count,
                                 int *mode_of_segment)
{
    for (int segment = 0, mode = 0; segment < tree->finite_count; segment++) {
        double value = tree->segments[segment]->low;
        if (mode + 1 < count && segment > groups[mode].last &&
            tree->segments[groups[mode + 1].first]->low - value <=
                value - tree->segments[groups[mode].last]->high)
            mode++;
        mode_of_segment[segment] = mode;
    }
}

static Bin point_bin(double value)
{
    return (Bin){BIN_NUMBERS, 1, value, value};
}

Domain make_number_modes(const Survey *survey, const RangeTree *tree, const StepMix *steps)
{
    int limit = ordered_mode_limit(survey);
    Group *groups = ALLOCATE(Group, tree->finite_count);
    int count = merge_groups(groups, list_groups(tree, limit, groups), limit);
    Coding coding = {tree, ALLOCATE(int, tree->segment_count)};
    code_finite_segments(tree, groups, count, coding.mode_of_segment);

    Domain domain = {ALLOCATE(DomainMode, count + tree->segment_count - tree->finite_count), count,
                     count};
    for (int mode = 0; mode < count; mode++) {
        NoisyCount rows = rows_within(&tree->root, tree->segments[groups[mode].first]->low,
                                      tree->segments[groups[mode].last]->high);
        domain.modes[mode] = (DomainMode){.count = rows.count, .variance = rows.variance};
    }
    add_number_bins(&domain, tree, coding.mode_of_segment, steps);
    for (int segment = tree->finite_count; segment < tree->segment_count; segment++) {
        const Range *range = tree->segments[segment];
        if (!holds_rows(range))
            continue;
        coding.mode_of_segment[segment] = domain.mode_count;
        domain.modes[domain.mode_count++] =
            single_mode(range->is_null ? (Bin){BIN_NULL} : point_bin(range->low), range->estimate);
    }
    if (domain.mode_count == 0) {
        Bin nearest_zero = point_bin(CLAMP(0, tree->root.low, tree->root.high));
        domain.ordered_count = !survey->feature->nullable;
        domain.modes[domain.mode_count++] =
            single_mode(survey->feature->nullable ? (Bin){BIN_NULL} : nearest_zero, survey->rows);
    }
    curator_code_feature(survey->curator, survey->index,
                         (Binning){domain.mode_count, mode_of, &coding});
    deallocate(coding.mode_of_segment);
    deallocate(groups);
    return domain;
}
