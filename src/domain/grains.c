#include "domain/grains.h"

#include "base/common.h"
#include "domain/grain.h"

/* Noise, as a share of the rows, that is fine enough, and that is too coarse to be worth buying. */
#define FINE_NOISE 0.01
#define USELESS_NOISE 0.15
#define GRAIN_DEVIATIONS 4.5

typedef struct Classes {
    const RangeTree *tree;
    GrainMix all;
} Classes;

GrainMix plain_grains(const Feature *feature)
{
    return (GrainMix){1, {feature->whole}, {1}};
}

/* The coarsest grain that divides the value. Point masses need none, so they count nowhere. */
static int class_of(const void *context, Cell cell)
{
    const Classes *classes = context;
    const Range *tip = classes->tree->tips[tip_of(classes->tree, cell)];
    if (!isfinite(tip->low) || (tip->kept && range_is_point(tip)))
        return -1;
    int coarsest = classes->all.count - 1;
    while (coarsest > 0 && !is_multiple(cell.number, classes->all.grains[coarsest]))
        coarsest--;
    return coarsest;
}

/* Values of one grain land on the next by chance: a tenth of tenths are whole. Undoes that. */
static GrainMix unmix(const GrainMix *all, const NoisyCount *counts)
{
    GrainMix mix = {0};
    NoisyCount by_chance = {0};
    for (int i = 0; i < all->count; i++) {
        double onward = i + 1 < all->count ? all->grains[i] / all->grains[i + 1] : 0;
        NoisyCount reached = {counts[i].count / (1 - onward),
                              counts[i].variance / pow(1 - onward, 2)};
        NoisyCount own = noisy_difference(reached, by_chance);
        own.variance += by_chance.count; /* chance has a spread of its own */
        if (noisy_deviations(own) > GRAIN_DEVIATIONS) {
            mix.grains[mix.count] = all->grains[i];
            mix.shares[mix.count++] = own.count;
            by_chance = reached;
        }
        by_chance = (NoisyCount){by_chance.count * onward, by_chance.variance * onward * onward};
    }
    return mix;
}

GrainMix measure_grains(Survey *survey, const RangeTree *tree, double rows, double max_cost)
{
    const Feature *feature = survey->feature;
    Classes classes = {tree, plain_grains(feature)};
    GrainMix *all = &classes.all;
    for (int i = 0; i < feature->grain_count; i++)
        if (feature->grains[i] > all->grains[all->count - 1])
            all->grains[all->count++] = feature->grains[i];
    if (all->count == 1 || survey_noise(survey, max_cost) > USELESS_NOISE * rows)
        return plain_grains(feature);

    double cost = fmin(survey_cost(survey, FINE_NOISE * rows), max_cost);
    NoisyCount *counts = survey_measure(survey, (Binning){all->count, class_of, &classes}, cost);
    GrainMix mix = unmix(all, counts);
    deallocate(counts);
    double explained = 0;
    for (int i = 0; i < mix.count; i++)
        explained += mix.shares[i];
    if (explained < rows / 2)
        return plain_grains(feature);
    for (int i = 0; i < mix.count; i++)
        mix.shares[i] /= explained;
    return mix;
}
