#include "audit/bound.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/common.h"

/* For each of the two rates that a bound rests on. */
#define ERROR_RATE 0.025

Scores scores_new(int attack_count, int trial_count)
{
    Scores scores = {.attack_count = attack_count, .trial_count = trial_count};
    for (int side = 0; side < 2; side++)
        if (!(scores.of_attack[side] = calloc(attack_count, trial_count * sizeof(double))))
            abort();
    return scores;
}

double *score_at(const Scores *scores, bool with_canary, int attack, int trial)
{
    return &scores->of_attack[with_canary][attack * scores->trial_count + trial];
}

/* For a rate of at least hits / trials, where the terms only fall. */
static double chance_of_at_most(int hits, int trials, double rate)
{
    double term = exp(lgamma(trials + 1) - lgamma(hits + 1) - lgamma(trials - hits + 1) +
                      hits * log(rate) + (trials - hits) * log1p(-rate));
    double sum = 0;
    for (int k = hits; k >= 0 && term > 1e-12; k--) {
        sum += term;
        term *= k * (1 - rate) / ((trials - k + 1) * rate);
    }
    return sum;
}

/* Clopper and Pearson's exact bound. */
static double highest_rate(int hits, int trials)
{
    double low = (double)hits / trials, high = 1;
    while (high - low > 1e-10) {
        double middle = (low + high) / 2;
        *(chance_of_at_most(hits, trials, middle) > ERROR_RATE ? &low : &high) = middle;
    }
    return high;
}

/* A score beyond the threshold points to the table on that side: above it, to the canary. */
typedef struct Test {
    int attack;
    bool above;
    double threshold;
} Test;

static int count_hits(const Scores *scores, Test test, bool with_canary, int first, int count)
{
    const double *values = score_at(scores, with_canary, test.attack, first);
    int hits = 0;
    for (int trial = 0; trial < count; trial++)
        hits += test.above ? values[trial] > test.threshold : values[trial] < test.threshold;
    return hits;
}

static double test_bound(const Scores *scores, Test test, int first, int count, double delta)
{
    int right = count_hits(scores, test, test.above, first, count);
    int wrong = count_hits(scores, test, !test.above, first, count);
    double ratio = (1 - highest_rate(count - right, count) - delta) / highest_rate(wrong, count);
    return log(fmax(ratio, 1e-9));
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

Bound lower_bound(const Scores *scores, double delta)
{
    int practice = scores->trial_count / 4;
    Test best = {0};
    double best_bound = -INFINITY;
    for (int choice = 0; choice < 2 * scores->attack_count; choice++) {
        Test test = {choice / 2, choice % 2};
        double *sorted =
            duplicate(score_at(scores, !test.above, test.attack, 0), practice, sizeof(double));
        qsort(sorted, practice, sizeof *sorted, compare_numbers);
        /* The very rarest events are skipped where trials are many: their luck does not repeat. */
        for (int errors = practice / 1000; errors < practice; errors += 1 + errors / 2) {
            test.threshold = sorted[test.above ? practice - 1 - errors : errors];
            double bound = test_bound(scores, test, 0, practice, delta);
            if (bound > best_bound)
                best = test, best_bound = bound;
        }
        deallocate(sorted);
    }
    double epsilon = test_bound(scores, best, practice, scores->trial_count - practice, delta);
    return (Bound){fmax(epsilon, 0), best.attack};
}

bool report(const char *subject, const char *attack, int trials, double bound, double claimed)
{
    printf("%-36s %-14s %7d trials a side: epsilon >= %.2f, claimed %g%s\n", subject, attack,
           trials, bound, claimed, bound <= claimed ? "" : "  VIOLATED");
    fflush(stdout);
    return bound <= claimed;
}
