#include "domain/noisy.h"

/* The shift, per unit of variance, that gives the total once negative counts are cut to zero. */
static double find_shift(const NoisyCount *counts, int size, double total)
{
    double shift = INFINITY;
    for (;;) {
        NoisyCount positive = {0};
        for (int i = 0; i < size; i++)
            if (counts[i].count + shift * counts[i].variance > 0)
                positive = noisy_sum(positive, counts[i]);
        double next = (total - positive.count) / positive.variance;
        if (!(positive.variance > 0 && next < shift))
            return shift;
        shift = next;
    }
}

void fit_to_total(NoisyCount *counts, int size, NoisyCount total)
{
    double shift = find_shift(counts, size, total.count);
    double variance = 0;
    for (int i = 0; i < size; i++)
        variance += counts[i].variance;
    for (int i = 0; i < size; i++) {
        double share = counts[i].variance / variance;
        counts[i].count = fmax(counts[i].count + shift * counts[i].variance, 0);
        counts[i].variance = counts[i].variance * (1 - share) + share * share * total.variance;
    }
}
