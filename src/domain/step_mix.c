#include "domain/step_mix.h"

#include "base/common.h"
#include "domain/step.h"

/* Noise, as a share of the rows, that is fine enough, and that is too coarse to be worth buying. */
#define FINE_NOISE 0.01
#define USELESS_NOISE 0.15
#define STEP_DEVIATIONS 4.5

typedef struct Classes {
    Binning filter;
    StepMix all;
} Classes;

StepMix plain_steps(const Feature *feature)
{
    return (StepMix){1, {feature->whole}, {1}};
}

/* The coarsest step that divides the value. */
static int class_of(const void *context, Cell cell)
{
    const Classes *classes = context;
    if (classes->filter.bin_of(classes->filter.context, cell) != 0)
        return -1;
    int coarsest = classes->all.count - 1;
    while (coarsest > 0 && !is_multiple(cell.number, classes->all.steps[coarsest]))
        coarsest--;
    return coarsest;
}

/* Values of one step land on the next by chance: a tenth of tenths are whole. Undoes that. */
static StepMix unmix(const StepMix *all, const NoisyCount *counts)
{
    StepMix mix = {0};
    NoisyCount by_chance = {0};
    for (int i = 0; i < all->count; i++) {
        double onward = i + 1 < all->count ? all->steps[i] / all->steps[i + 1] : 0;
        NoisyCount reached = {counts[i].count / (1 - onward),
                              counts[i].variance / pow(1 - onward, 2)};
        NoisyCount own = noisy_difference(reached, by_chance);
        own.variance += by_chance.count; /* chance has a spread of its own */
        if (noisy_deviations(own) > STEP_DEVIATIONS) {
            mix.steps[mix.count] = all->steps[i];
            mix.shares[mix.count++] = own.count;
            by_chance = reached;
        }
        by_chance = (NoisyCount){by_chance.count * onward, by_chance.variance * onward * onward};
    }
    return mix;
}

StepMix measure_steps(Survey *survey, Binning filter, double rows, double max_cost)
{
    const Feature *feature = survey->feature;
    Classes classes = {filter, plain_steps(feature)};
    StepMix *all = &classes.all;
    for (int i = 0; i < feature->step_count; i++)
        if (feature->steps[i] > all->steps[all->count - 1])
            all->steps[all->count++] = feature->steps[i];
    if (all->count == 1 || survey_noise(survey, max_cost) > USELESS_NOISE * rows)
        return plain_steps(feature);

    double cost = fmin(survey_cost(survey, FINE_NOISE * rows), max_cost);
    NoisyCount *counts = survey_measure(survey, (Binning){all->count, class_of, &classes}, cost);
    StepMix mix = unmix(all, counts);
    deallocate(counts);
    double explained = 0;
    for (int i = 0; i < mix.count; i++)
        explained += mix.shares[i];
    if (explained < rows / 2)
        return plain_steps(feature);
    for (int i = 0; i < mix.count; i++)
        mix.shares[i] /= explained;
    return mix;
}
