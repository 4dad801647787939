#include "domain/survey.h"

#include "base/common.h"
#include "privacy/prior.h"

#define LEAST_NOISE 0.01
/* The thresholds that a search may have rise in this many steps of this ratio. */
#define THRESHOLD_COUNT 8
#define THRESHOLD_RATIO 1.5
/* Planning a search costs at most this claim. */
#define PLANNING_CLAIM 0.1
/* The error that a search saves for each row that it gives its exact value. */
#define EXACT_WORTH 0.5
#define GAIN_DEVIATIONS 2.5
#define MODE_GROWTH 0.33
#define USUAL_STRENGTH 2500

double survey_noise(const Survey *survey, double cost)
{
    return fmax(curator_noise(survey->curator, cost), LEAST_NOISE) / survey->sampling_rate;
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

static void pool_with_prior(Survey *survey, Binning binning, NoisyCount *counts, double share)
{
    const Curator *prior = curator_prior(survey->curator);
    if (!prior || survey->rows.count == 0)
        return;
    double *expected = prior_histogram(prior, survey->index, binning);
    Forecast forecast = {counts, expected, binning.size, survey->rows,
                         survey->rows.count / (double)prior_row_count(prior)};
    double before = 0, after = 0;
    for (int bin = 0; bin < binning.size; bin++) {
        expected[bin] *= bin > 0 && bin == survey->unforeseen_bin ? 0 : forecast.weight;
        before += expected[bin] > 0 ? counts[bin].variance : 0;
    }
    drift_observe(&survey->drift, forecast);
    drift_pool(&survey->drift, forecast, share);
    for (int bin = 0; bin < binning.size; bin++)
        after += expected[bin] > 0 ? counts[bin].variance : 0;
    survey->prior_gain = after > 0 ? sqrt(before / after) - 1 : 0;
    deallocate(expected);
}

NoisyCount *survey_measure(Survey *survey, Binning binning, double cost)
{
    check_cancel();
    double rate = binning.sampling_rate = survey->sampling_rate;
    double *counts = measure_histogram(survey->curator, survey->index, binning, cost);
    double share = cost / fmax(survey->allowance, cost);
    survey_charge(survey, cost);
    double noise = survey_noise(survey, cost);
    NoisyCount *noisy = ALLOCATE(NoisyCount, binning.size);
    for (int bin = 0; bin < binning.size; bin++) {
        double count = counts[bin] / rate, sampling_variance = fmax(count, 0) * (1 / rate - 1);
        noisy[bin] = (NoisyCount){count, noise * noise + sampling_variance};
    }
    deallocate(counts);
    pool_with_prior(survey, binning, noisy, share);
    return noisy;
}

static double *count_ranks(Survey *survey, Binning filter, const double *thresholds, double cost)
{
    double rate = filter.sampling_rate = survey->sampling_rate, edges[THRESHOLD_COUNT + 1];
    for (int i = 0; i <= THRESHOLD_COUNT; i++)
        edges[i] = thresholds[i] * rate;
    double *ranks =
        measure_ranks(survey->curator, survey->index, filter, edges, COUNT_OF(edges), cost);
    survey_charge(survey, cost);
    for (int i = 0; i <= THRESHOLD_COUNT; i++)
        ranks[i] /= rate;
    return ranks;
}

/* The rows of the values that reach a threshold: those ranked above it, and as many as it below. */
static NoisyCount rows_gained(const double *ranks, double variance, int lower, int higher)
{
    double weights[THRESHOLD_COUNT + 1] = {0}, below = 1 / (THRESHOLD_RATIO - 1);
    for (int i = lower; i < higher; i++)
        weights[i] = 1;
    weights[lower] += below;
    if (higher < THRESHOLD_COUNT)
        weights[higher] -= below;
    else
        weights[THRESHOLD_COUNT] = 1;
    NoisyCount gain = {0};
    for (int i = 0; i <= THRESHOLD_COUNT; i++)
        gain = noisy_sum(gain, (NoisyCount){weights[i] * ranks[i], pow(weights[i], 2) * variance});
    return gain;
}

double survey_plan_search(Survey *survey, Binning filter, double rows, double *squares)
{
    double lowest = label_threshold(survey->curator, survey->max_request);
    double thresholds[THRESHOLD_COUNT + 1];
    for (int i = 0; i <= THRESHOLD_COUNT; i++)
        thresholds[i] = fmax(lowest, LEAST_VALUE_SHARE * rows) * pow(THRESHOLD_RATIO, i);
    double cost = fmin(PLANNING_CLAIM * survey->claim_cost, survey->allowance / 4);
    double noise = survey_noise(survey, cost);
    if (rows < thresholds[1] + 4 * GAIN_DEVIATIONS * noise)
        return 0;
    double *ranks = count_ranks(survey, filter, thresholds, cost);

    /* What the same cost would save in error elsewhere. */
    double price = curator_noise(survey->curator, survey->claim_cost) / (2 * survey->claim_cost);
    double unit_rows = curator_noise(survey->curator, 1), best_cost = 0;
    for (int i = THRESHOLD_COUNT - 1, best = THRESHOLD_COUNT; i >= 0; i--) {
        cost = survey->max_request * pow((lowest - unit_rows) / (thresholds[i] - unit_rows), 2);
        NoisyCount gain = rows_gained(ranks, noise * noise, i, best);
        if (EXACT_WORTH * (gain.count - GAIN_DEVIATIONS * sqrt(gain.variance)) >
            price * (cost - best_cost)) {
            best = i;
            best_cost = cost;
            *squares = ranks[i] / (thresholds[i + 1] - thresholds[i]) * pow(thresholds[i], 2);
            for (int above = i; above <= THRESHOLD_COUNT; above++)
                *squares += ranks[above] * thresholds[above] * (1 + THRESHOLD_RATIO);
        }
    }
    deallocate(ranks);
    return best_cost;
}

int survey_mode_limit(const Survey *survey, int usual, int most)
{
    if (curator_noise(survey->curator, 1) == 0)
        return 2 * usual;
    return (int)CLAMP(usual * pow(survey->strength / USUAL_STRENGTH, MODE_GROWTH), usual * 0.4,
                      most);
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

int echo_null_mode(const Domain *domain)
{
    for (int mode = 0; mode < domain->mode_count; mode++)
        if (domain->modes[mode].bins[0].kind == BIN_NULL)
            return mode;
    return -1;
}

typedef struct EchoCoding {
    int (*mode_of)(const void *, Cell);
    const void *context;
    int null_mode;
} EchoCoding;

static int echo_mode_of(const void *context, Cell cell)
{
    const EchoCoding *coding = context;
    return cell_is_null(cell) ? coding->null_mode : coding->mode_of(coding->context, cell);
}

/* An echo has the bins of its original in the same order, and NULL for when there is no row. */
static void code_echo(Survey *echo, const Domain *original, EchoCoding coding)
{
    Domain *domain = &echo->echoed;
    *domain = (Domain){ALLOCATE(DomainMode, original->mode_count + 1), original->mode_count,
                       original->ordered_count};
    memcpy(domain->modes, original->modes, original->mode_count * sizeof(DomainMode));
    if (echo_null_mode(domain) < 0 && domain->mode_count < MAX_MODES)
        domain->modes[domain->mode_count++] = single_mode((Bin){BIN_NULL}, (NoisyCount){0});
    coding.null_mode = echo_null_mode(domain);
    survey_code(echo, domain, echo_mode_of, &coding);
}

void survey_code(const Survey *survey, const Domain *domain, int (*mode_of)(const void *, Cell),
                 const void *context)
{
    if (survey->echo)
        code_echo(survey->echo, domain, (EchoCoding){mode_of, context});
    double shares[MAX_MODES];
    for (int mode = 0; mode < domain->mode_count; mode++)
        shares[mode] = domain->modes[mode].count;
    Binning modes = {domain->mode_count, mode_of, context, .shares = shares};
    curator_code_feature(survey->curator, survey->index, modes);
    if (curator_prior(survey->curator))
        curator_code_feature(curator_prior(survey->curator), survey->index, modes);
}
