#include "marginals/resolutions.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/random.h"

/* How much a number's part in the sum counts beside its part in the rows, when modes merge. */
#define SUM_WEIGHT 0.5
/* Neighbouring numbers behave alike and labels do not, so labels keep this many times the bins. */
#define LABEL_FINENESS 6

static const int COARSE_SIZES[MAX_RESOLUTIONS - 1] = {110, 64, 40, 24, 16, 11, 8, 6, 4, 3, 2};

int count_modes(const Domain *domains, int feature_count)
{
    int modes = 0;
    for (int feature = 0; feature < feature_count; feature++)
        modes += domains[feature].mode_count;
    return modes;
}

float *mode_shares(const Domain *domain)
{
    float *shares = ALLOCATE(float, domain->mode_count);
    double total = 0;
    for (int mode = 0; mode < domain->mode_count; mode++) {
        const DomainMode *counted = &domain->modes[mode];
        shares[mode] = (float)fmax(counted->count, 0.5 + 0.1 * sqrt(counted->variance));
        total += shares[mode];
    }
    for (int mode = 0; mode < domain->mode_count; mode++)
        shares[mode] /= (float)total;
    return shares;
}

/* Merges the two lightest bins that may merge. Ordered bins come first, and stay in order. */
static void merge_lightest(int mode_count, uint8_t *bin_of_mode, float *masses, int size,
                           int *ordered_count)
{
    int kept = 0;
    int removed = 0;
    float lightest = INFINITY;
    for (int first = 0; first < size - 1; first++) {
        int last = first < *ordered_count ? LESSER(first + 1, *ordered_count - 1) : size - 1;
        for (int second = first + 1; second <= last; second++) {
            if (masses[first] + masses[second] < lightest) {
                lightest = masses[first] + masses[second];
                kept = first;
                removed = second;
            }
        }
    }
    masses[kept] = lightest;
    memmove(masses + removed, masses + removed + 1, (size - removed - 1) * sizeof(float));
    *ordered_count -= removed < *ordered_count;
    for (int mode = 0; mode < mode_count; mode++) {
        int bin = bin_of_mode[mode];
        bin_of_mode[mode] = bin == removed ? kept : bin - (bin > removed);
    }
}

void mode_leverages(const Domain *domain, const float *shares, float *leverages)
{
    int count = domain->ordered_count, median = 0;
    double ordered = 0, mean = 0, distances[MAX_MODES];
    for (int mode = 0; mode < count; mode++)
        ordered += shares[mode];
    for (double below = shares[0]; median < count - 1 && below < ordered / 2;)
        below += shares[++median];
    for (int mode = 0; mode < count; mode++) {
        distances[mode] =
            fabs(mode_middle(&domain->modes[mode]) / 2 - mode_middle(&domain->modes[median]) / 2);
        mean += shares[mode] / ordered * distances[mode];
    }
    for (int mode = 0; mode < domain->mode_count; mode++)
        leverages[mode] = mode < count && mean > 0 ? (float)(distances[mode] / mean) : 1;
}

static Resolutions feature_resolutions(const Domain *domain, int feature)
{
    int size = domain->mode_count;
    Resolutions resolutions = {1, {{feature, size, NULL}}, 2 * domain->ordered_count > size};
    float *masses = mode_shares(domain);
    /* A heavy tail has few rows but decides the means, so it must not be the first to merge. */
    float leverages[MAX_MODES];
    mode_leverages(domain, masses, leverages);
    for (int mode = 0; mode < size; mode++)
        masses[mode] *= 1 + (float)SUM_WEIGHT * fmaxf(leverages[mode] - 1, 0);
    int ordered_count = domain->ordered_count;
    uint8_t bin_of_mode[MAX_MODES];
    for (int mode = 0; mode < size; mode++)
        bin_of_mode[mode] = mode;
    for (int i = 0; i < COUNT_OF(COARSE_SIZES); i++) {
        if (COARSE_SIZES[i] > 0.8 * size)
            continue;
        for (; size > COARSE_SIZES[i]; size--)
            merge_lightest(domain->mode_count, bin_of_mode, masses, size, &ordered_count);
        resolutions.axes[resolutions.count++] =
            (Axis){feature, size, duplicate(bin_of_mode, domain->mode_count, 1)};
    }
    deallocate(masses);
    return resolutions;
}

Resolutions *list_resolutions(const Domain *domains, int feature_count)
{
    Resolutions *resolutions = ALLOCATE(Resolutions, feature_count);
    for (int feature = 0; feature < feature_count; feature++)
        resolutions[feature] = feature_resolutions(&domains[feature], feature);
    return resolutions;
}

int resolution_within(const Resolutions *resolutions, double max_bins)
{
    int level = 0;
    while (level + 1 < resolutions->count && resolutions->axes[level].size > max_bins)
        level++;
    return level;
}

Marginal marginal_within(const Resolutions *resolutions, const int *features, int axis_count,
                         double max_cells)
{
    Marginal marginal = {axis_count};
    int levels[MAX_AXES] = {0};
    for (;;) {
        int largest = 0;
        double cells = 1, most = 0;
        for (int axis = 0; axis < axis_count; axis++) {
            const Resolutions *own = &resolutions[features[axis]];
            int size = (marginal.axes[axis] = own->axes[levels[axis]]).size;
            int fineness = size <= 2 ? 0 : own->is_ordered ? LABEL_FINENESS * size : size;
            cells *= size;
            if (fineness > most) {
                most = fineness;
                largest = axis;
            }
        }
        if (cells <= max_cells || most == 0)
            return marginal;
        levels[largest]++;
    }
}

static int compare_axes(const void *a, const void *b)
{
    return COMPARE(((const Axis *)a)->feature, ((const Axis *)b)->feature);
}

void marginal_sort(Marginal *marginal)
{
    qsort(marginal->axes, marginal->axis_count, sizeof(Axis), compare_axes);
}

bool marginals_overlap(const Marginal *a, const Marginal *b)
{
    int common = 0;
    for (int i = 0; i < a->axis_count; i++)
        for (int j = 0; j < b->axis_count; j++)
            common += a->axes[i].feature == b->axes[j].feature;
    return common >= LESSER(2, GREATER(a->axis_count, b->axis_count));
}

uint64_t marginal_key(const Marginal *marginal)
{
    uint64_t key = GOLDEN_RATIO_BITS;
    for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count; axis++)
        key = scramble(key + ((uint64_t)axis->feature << 8 | axis->size));
    return key;
}
