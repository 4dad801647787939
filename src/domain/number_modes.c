#include "domain/number_modes.h"

#include <stdlib.h>

#include "base/common.h"
#include "domain/number_bins.h"

#define USUAL_MODES 32
#define MOST_MODES 96
/* A mode's size is its share of the rows, and these times its shares of the width and the sum. */
#define WIDTH_WEIGHT 0.5
#define SUM_WEIGHT 0.5

/* A finite segment or an exact value that holds rows. */
typedef struct Item {
    int number;
    double middle, width;
    NoisyCount rows;
    /* While it is the first of its group: */
    double size;
    bool has_point_mass;
    int next; /* the first of the next group */
} Item;

typedef struct Coding {
    const RangeTree *tree;
    int *mode_of_item;
} Coding;

static int mode_of(const void *context, Cell cell)
{
    const Coding *coding = context;
    return coding->mode_of_item[item_of(coding->tree, cell)];
}

static int by_middle(const void *a, const void *b)
{
    const Item *first = a, *second = b;
    return COMPARE(first->middle, second->middle) ?: COMPARE(first->number, second->number);
}

static Item segment_item(const RangeTree *tree, int segment)
{
    const Range *range = tree->segments[segment];
    double width = range->high - range->low;
    return (Item){segment, range->low + width / 2, width, range->estimate};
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
        list[value] = (Item){tree->segment_count + value, cell.number, 0, counts[value]};
    }
    deallocate(counts);
    for (int segment = 0; segment < tree->finite_count; segment++)
        if (tree->segments[segment]->estimate.count > 0)
            list[count++] = segment_item(tree, segment);
    qsort(list, count, sizeof *list, by_middle);
    return count;
}

/* Shares of the sum are taken about the median, so that they mean the same for dates. */
static void set_sizes(Item *list, int count, int limit)
{
    double rows = DBL_MIN;
    for (int i = 0; i < count; i++)
        rows += list[i].rows.count;
    int median = 0;
    for (double below = 0; median + 1 < count && (below += list[median].rows.count) < rows / 2;)
        median++;
    double width = DBL_MIN, sum = DBL_MIN;
    for (Item *item = list; item < list + count; item++) {
        width += item->width / count;
        sum += item->size =
            item->rows.count / rows * fabs(item->middle / 2 - list[median].middle / 2);
    }
    for (int i = 0; i < count; i++) {
        Item *item = &list[i];
        double share = item->rows.count / rows;
        item->size =
            share + WIDTH_WEIGHT * (item->width / count / width) + SUM_WEIGHT * (item->size / sum);
        item->has_point_mass = item->width == 0 && share * limit > 1;
        item->next = i + 1;
    }
}

/* Merges the smallest neighbours until few enough are left. Point masses merge last. */
static void group_items(Item *list, int count, int limit)
{
    for (int groups = count; groups > limit; groups--) {
        check_cancel();
        Item *best = list;
        double least = INFINITY;
        for (Item *item = list; item->next < count; item = &list[item->next]) {
            const Item *next = &list[item->next];
            double cost = item->size + next->size + item->has_point_mass + next->has_point_mass;
            if (cost < least) {
                least = cost;
                best = item;
            }
        }
        const Item *merged = &list[best->next];
        best->size += merged->size;
        best->has_point_mass |= merged->has_point_mass;
        best->next = merged->next;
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
            add_point_bin(&mode, item->middle, item->rows.count);
    return mode;
}

/* The rows of a finite segment that is not listed count towards the nearest item that is. */
static void code_unlisted(const RangeTree *tree, const Item *list, int count, int *mode_of_item)
{
    for (int segment = 0, i = 0; segment < tree->finite_count && count > 0; segment++) {
        double middle = segment_item(tree, segment).middle;
        while (i + 1 < count && list[i + 1].middle / 2 + list[i].middle / 2 < middle)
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
    set_sizes(list, count, limit);
    group_items(list, count, limit);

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
