#include "domain/survey.h"

#include "base/common.h"

#define LEAST_NOISE 0.01

double survey_noise(const Survey *survey, double cost)
{
    return fmax(curator_noise(survey->curator, cost), LEAST_NOISE);
}

double survey_cost(const Survey *survey, double noise)
{
    double ratio = survey_noise(survey, survey->allowance) / noise;
    return survey->allowance * ratio * ratio;
}

void survey_charge(Survey *survey, double cost)
{
    survey->spent += cost;
    survey->allowance -= cost;
}

NoisyCount *survey_measure(Survey *survey, Binning binning, double cost)
{
    check_cancel();
    double *counts = measure_histogram(survey->curator, survey->index, binning, cost);
    survey_charge(survey, cost);
    double noise = survey_noise(survey, cost);
    NoisyCount *noisy = ALLOCATE(NoisyCount, binning.size);
    for (int bin = 0; bin < binning.size; bin++)
        noisy[bin] = (NoisyCount){counts[bin], noise * noise};
    deallocate(counts);
    return noisy;
}

uint32_t bin_weight(double count, double mode_count)
{
    double weight = mode_count > 0 ? count / mode_count * 0x1p30 : 1;
    return (uint32_t)CLAMP(weight, 1, 0x1p30);
}

DomainMode single_mode(Bin bin, NoisyCount rows)
{
    bin.weight = 1;
    return (DomainMode){duplicate(&bin, 1, sizeof bin), 1, rows.count, rows.variance};
}
