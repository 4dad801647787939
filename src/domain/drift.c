#include "domain/drift.h"

#include "base/common.h"

/* The levels of drift double from the least. All are equally likely at first. */
#define LEAST_DRIFT 0.5
/* The variance of a cell grows as this power of its share of the rows, about a usual share. */
#define DRIFT_POWER 0.7
#define USUAL_SHARE 0.05
/* The chance that a cell has changed on its own, and the variance that it then has, as a ratio. */
#define CHANGE_CHANCE 0.02
#define CHANGE_RATIO 30.0
/* A squared error of this many variances needs no other explanation than noise and drift. */
#define SURPRISE 4.0

static double drift_at(int level)
{
    return ldexp(LEAST_DRIFT, level);
}

/* What one cell says of one level. */
typedef struct Verdict {
    double likelihood, change_chance, variance;
} Verdict;

static double density(double error, double variance)
{
    return exp(-error * error / (2 * variance)) / sqrt(variance);
}

static Verdict judge_cell(const Forecast *forecast, int cell, int level)
{
    double expected = forecast->expected[cell], rows = forecast->rows.count;
    double usual = USUAL_SHARE * rows, size = expected + forecast->weight;
    double variance = drift_at(level) * usual * pow(size / usual, DRIFT_POWER) +
                      forecast->weight * size + pow(expected / rows, 2) * forecast->rows.variance;
    NoisyCount noisy = forecast->counts[cell];
    double error = noisy.count - expected, both = variance + noisy.variance;
    double changed = CHANGE_CHANCE * density(error, fmax(CHANGE_RATIO * both, error * error));
    double likelihood = (1 - CHANGE_CHANCE) * density(error, both) + changed;
    return (Verdict){likelihood, changed / likelihood, variance};
}

void drift_observe(Drift *drift, Forecast forecast)
{
    for (int level = 0; level < DRIFT_LEVELS; level++)
        for (int cell = 0; cell < forecast.size; cell++)
            drift->log_likelihoods[level] += log(judge_cell(&forecast, cell, level).likelihood);
}

static void weigh_levels(const Drift *drift, double *chances)
{
    double most = -INFINITY, total = 0;
    for (int level = 0; level < DRIFT_LEVELS; level++)
        most = fmax(most, drift->log_likelihoods[level]);
    for (int level = 0; level < DRIFT_LEVELS; level++)
        total += chances[level] = exp(drift->log_likelihoods[level] - most);
    for (int level = 0; level < DRIFT_LEVELS; level++)
        chances[level] /= total;
}

double drift_estimate(const Drift *drift)
{
    double chances[DRIFT_LEVELS], logarithm = 0;
    weigh_levels(drift, chances);
    for (int level = 0; level < DRIFT_LEVELS; level++)
        logarithm += chances[level] * log(drift_at(level));
    return exp(logarithm);
}

void drift_pool(const Drift *drift, Forecast forecast, double share)
{
    double chances[DRIFT_LEVELS];
    weigh_levels(drift, chances);
    for (int cell = 0; cell < forecast.size; cell++) {
        /* A prior that has no row here may just have been unable to show any. */
        if (forecast.expected[cell] == 0)
            continue;
        NoisyCount *noisy = &forecast.counts[cell];
        double kept = 0;
        for (int level = 0; level < DRIFT_LEVELS; level++) {
            Verdict verdict = judge_cell(&forecast, cell, level);
            double usual = verdict.variance / (verdict.variance + share * noisy->variance);
            kept += chances[level] * (usual + verdict.change_chance * (1 - usual));
        }
        noisy->count += (1 - kept) * (forecast.expected[cell] - noisy->count);
        noisy->variance *= kept;
    }
}

double shrink_errors(double *errors, int count, double variance)
{
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += errors[i] * errors[i];
    /* No less than so few values can rule out. */
    double drift = fmax(squares / GREATER(count, 1) - variance, variance * 2 / sqrt(count + 1));
    for (int i = 0; i < count; i++) {
        double own = fmax(drift, errors[i] * errors[i] - SURPRISE * (variance + drift));
        errors[i] *= own / (own + variance);
    }
    return drift / (drift + variance);
}
