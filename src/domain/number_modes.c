#include "domain/number_modes.h"

#include <stdlib.h>

#include "base/common.h"
#include "domain/number_bins.h"

#define USUAL_MODES 32
#define MOST_MODES 96
/* Marginals could not tell whose rows a range holds below this many deviations, or this share. */
#define THIN_DEVIATIONS 8
#define THIN_SHARE 0.01
/* Beside its share of the rows, a mode's size counts these times its absolute and relative spread.
 */
#define ABSOLUTE_WEIGHT 0.6
#define RELATIVE_WEIGHT 0.6
/* A mode that spans a hole or a sheer edge, where one kind of row may end, is this much larger. */
#define EDGE_WEIGHT 3
/* People keep and query time by the hour, so an hour is one mode unless it has more rows. */
#define MAX_HOUR_SHARE 0.125

/* A finite segment or an exact value that holds rows. */
typedef struct Item {
    int number;
    double low, high;
    NoisyCount rows;
    /* While it is the first of its group: */
    int next; /* the first of the next group */
    double share;
    bool has_point_mass;
    double merged_size; /* with the next group */
} Item;

typedef struct Grouping {
    const RangeTree *tree;
    Item *items; /* ascending */
    int count;
    double thin_share;
    double absolute_spread, relative_spread; /* summed over the items */
} Grouping;

typedef struct Coding {
    const RangeTree *tree;
    int *mode_of_item;
} Coding;

static int mode_of(const void *context, Cell cell)
{
    const Coding *coding = context;
    return coding->mode_of_item[item_of(coding->tree, cell)];
}

static double middle(double low, double high)
{
    return low / 2 + high / 2;
}

static int by_middle(const void *a, const void *b)
{
    const Item *first = a, *second = b;
    int order = COMPARE(middle(first->low, first->high), middle(second->low, second->high));
    return order ? order : COMPARE(first->number, second->number);
}

/* In ascending order. */
static int list_items(const RangeTree *tree, NoisyCount rows, Item *list)
{
    int count = tree->values.size;
    NoisyCount *counts = duplicate(tree->value_rows, count, sizeof *counts);
    if (count > 0)
        fit_to_total(counts, count,
                     (NoisyCount){fmax(rows.count - tree->root.estimate.count, 1),
                                  rows.variance + tree->root.estimate.variance});
    for (int value = 0; value < count; value++) {
        Cell cell = {.key = tree->values.keys[value]};
        list[value] = (Item){tree->segment_count + value, cell.number, cell.number, counts[value]};
    }
    deallocate(counts);
    for (int segment = 0; segment < tree->finite_count; segment++) {
        const Range *range = tree->segments[segment];
        if (range->estimate.count > 0)
            list[count++] = (Item){segment, range->low, range->high, range->estimate};
    }
    qsort(list, count, sizeof *list, by_middle);
    return count;
}

/* Modes of equal spread err least in the sum of their rows' distances from the true values. */
static double spread(double share, double low, double high, bool is_relative)
{
    double half_width = fabs(high / 2 - low / 2);
    return sqrt(share * (is_relative ? half_width / (middle(fabs(low), fabs(high)) + DBL_MIN)
                                     : half_width));
}

/* From 0 between ranges of equal density, to 1 at a hole. */
static double edge_after(const Grouping *all, const Item *item)
{
    const RangeTree *tree = all->tree;
    if (item[0].low == item[0].high || item[1].low == item[1].high)
        return 0;
    if (value_before(tree, item[1].low) > item[0].high)
        return 1;
    double ratio = item[0].rows.count / item[1].rows.count *
                   (range_width(tree, tree->segments[item[1].number]) /
                    range_width(tree, tree->segments[item[0].number]));
    double edge = pow(1 - 2 / (1 + ratio), 2);
    return fmax(noisy_deviations(item[0].rows), noisy_deviations(item[1].rows)) > 3 ? edge : 0;
}

/* Below 0 if a group is too thin to stand alone. Point masses merge last. */
static void size_merger(const Grouping *all, Item *first)
{
    first->merged_size = INFINITY;
    if (first->next == all->count)
        return;
    const Item *second = &all->items[first->next];
    double share = first->share + second->share, high = all->items[second->next - 1].high;
    double size = share +
                  ABSOLUTE_WEIGHT * spread(share, first->low, high, false) / all->absolute_spread +
                  RELATIVE_WEIGHT * spread(share, first->low, high, true) / all->relative_spread;
    size = fmin(size * (1 + EDGE_WEIGHT * edge_after(all, second - 1)), 1);
    bool has_thin_range = (first->share < all->thin_share && first->low < second[-1].high) ||
                          (second->share < all->thin_share && second->low < high);
    first->merged_size = size + first->has_point_mass + second->has_point_mass - has_thin_range;
    double hour = all->tree->hour;
    if (hour > 0 && share < MAX_HOUR_SHARE && floor(first->low / hour) == floor(high / hour))
        first->merged_size = share - 2;
}

/* Merges the neighbours that make the smallest group, until few enough are left. */
static void group_items(const Survey *survey, const RangeTree *tree, Item *items, int count,
                        int limit)
{
    Grouping all = {tree,    items,  count, fmin(THIN_DEVIATIONS / survey->strength, THIN_SHARE),
                    DBL_MIN, DBL_MIN};
    for (int i = 0; i < count; i++) {
        Item *item = &items[i];
        item->next = i + 1;
        item->share = item->rows.count / survey->rows.count;
        item->has_point_mass = item->low == item->high && item->share * limit > 1;
        double high = item->has_point_mass || i + 1 == count ? item->high : item[1].low;
        all.absolute_spread += spread(item->share, item->low, high, false);
        all.relative_spread += spread(item->share, item->low, high, true);
    }
    for (int i = 0; i < count; i++)
        size_merger(&all, &items[i]);
    for (int groups = count; groups > 1; groups--) {
        check_cancel();
        Item *best = items, *before = NULL;
        for (Item *item = items; item->next < count; item = &items[item->next]) {
            if (items[item->next].merged_size < best->merged_size) {
                before = item;
                best = &items[item->next];
            }
        }
        if (groups <= limit && best->merged_size >= 0)
            break;
        const Item *merged = &items[best->next];
        best->share += merged->share;
        best->has_point_mass |= merged->has_point_mass;
        best->next = merged->next;
        size_merger(&all, best);
        if (before)
            size_merger(&all, before);
    }
}

static DomainMode make_mode(const RangeTree *tree, const Item *first, const Item *end,
                            const StepMix *steps)
{
    DomainMode mode = {0};
    for (const Item *item = first; item < end; item++) {
        mode.count += item->rows.count;
        mode.variance += item->rows.variance;
    }
    for (const Item *item = first; item < end; item++)
        if (item->number < tree->segment_count)
            add_segment_bins(&mode, tree, item->number, item->rows.count, steps);
        else
            add_point_bin(&mode, item->low, item->rows.count);
    return mode;
}

/* The rows of a finite segment that is not listed count towards the nearest item that is. */
static void code_unlisted(const RangeTree *tree, const Item *list, int count, int *mode_of_item)
{
    for (int segment = 0, i = 0; segment < tree->finite_count && count > 0; segment++) {
        double value = middle(tree->segments[segment]->low, tree->segments[segment]->high);
        while (i + 1 < count && middle(list[i].high, list[i + 1].low) < value)
            i++;
        if (mode_of_item[segment] < 0)
            mode_of_item[segment] = mode_of_item[list[i].number];
    }
}

static Bin special_bin(bool is_null, double value)
{
    return is_null ? (Bin){BIN_NULL} : (Bin){BIN_NUMBERS, 1, value, value};
}

Domain make_number_modes(const Survey *survey, const RangeTree *tree, const StepMix *steps)
{
    int item_count = tree->segment_count + tree->values.size;
    Item *list = ALLOCATE(Item, item_count);
    int count = list_items(tree, survey->rows, list),
        limit = survey_mode_limit(survey, USUAL_MODES, MOST_MODES);
    group_items(survey, tree, list, count, limit);

    Coding coding = {tree, ALLOCATE(int, item_count)};
    memset(coding.mode_of_item, -1, item_count * sizeof(int));
    Domain domain = {ALLOCATE(DomainMode, limit + tree->segment_count - tree->finite_count)};
    for (int first = 0; first < count; first = list[first].next) {
        for (int i = first; i < list[first].next; i++)
            coding.mode_of_item[list[i].number] = domain.mode_count;
        domain.modes[domain.mode_count++] =
            make_mode(tree, list + first, list + list[first].next, steps);
    }
    code_unlisted(tree, list, count, coding.mode_of_item);
    domain.ordered_count = domain.mode_count;
    for (int segment = tree->finite_count; segment < tree->segment_count; segment++) {
        const Range *range = tree->segments[segment];
        if (range->estimate.count > 0) {
            coding.mode_of_item[segment] = domain.mode_count;
            domain.modes[domain.mode_count++] =
                single_mode(special_bin(range->is_null, range->low), range->estimate);
        }
    }
    if (domain.mode_count == 0) {
        bool nullable = survey->feature->nullable;
        domain.ordered_count = !nullable;
        domain.modes[domain.mode_count++] = single_mode(
            special_bin(nullable, CLAMP(0, tree->root.low, tree->root.high)), survey->rows);
    }
    survey_code(survey, &domain, mode_of, &coding);
    deallocate(coding.mode_of_item);
    deallocate(list);
    return domain;
}
