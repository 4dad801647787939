#include "discovery/search.h"

#include "base/common.h"
#include "domain/step.h"

#define SURE_DEVIATIONS 4
/* The noise that a mean term is measured with, and by how much a pick may miss the best one. */
#define MEAN_NOISE 0.015
#define PICK_REGRET 0.08
/* Where that takes less of a step's cost than this, the extra precision is as good as free. */
#define LEAST_STEP 0.05
/* What it takes to measure a finding once it has been picked. */
#define STEPS_FOR_FINDING 5

/* The rows of a sample. */
#define LEAST_SAMPLE 8000
#define USUAL_SAMPLE 50000
#define MOST_SAMPLE 100000
/* The terms that a search may compute: to use a large sample, and to try more candidates. */
#define SAMPLE_TERMS 1e7
#define LEAST_TERMS 3e7
#define MOST_TERMS 2e8
#define TERMS_PER_CELL 8

#define GRID_DECIMALS 6
#define OFF_GRID_SHARE 0.02

bool surely_above(Estimate estimate, double level)
{
    return estimate.value > level + SURE_DEVIATIONS * estimate.noise;
}

static double spendable(const Discovery *discovery)
{
    return fmax(curator_remaining(discovery->curator) - discovery->reserve,
                curator_remaining(discovery->curator) / 16);
}

bool can_continue(const Discovery *discovery)
{
    return spendable(discovery) > STEPS_FOR_FINDING * discovery->step_cost;
}

/* Noise goes as one over the root of the cost. No step takes all that is left. */
static double cost_for(const Discovery *discovery, double noise_at_cost_1, double noise,
                       double steps)
{
    double cost = pow(noise_at_cost_1 / noise, 2);
    cost = CLAMP(cost, LEAST_STEP * discovery->step_cost, steps * discovery->step_cost);
    return fmin(cost, spendable(discovery) / 2);
}

double histogram_cost(const Discovery *discovery, double noise, double steps)
{
    return cost_for(discovery, curator_noise(discovery->curator, 1), noise, steps);
}

Estimate *estimate_shares(Discovery *discovery, RowBinning binning, double noise, double steps)
{
    double rows = discovery->rows, cost = histogram_cost(discovery, noise * rows, steps);
    double *counts = measure_row_histogram(discovery->curator, binning, cost);
    Estimate *shares = ALLOCATE(Estimate, binning.size);
    for (int bin = 0; bin < binning.size; bin++)
        shares[bin] =
            (Estimate){counts[bin] / rows, curator_noise(discovery->curator, cost) / rows};
    deallocate(counts);
    return shares;
}

static Search open_sample(Discovery *discovery, FeatureList reads, double size)
{
    double rate = fmin(size / discovery->units, 1);
    return (Search){discovery,
                    scores_open(discovery->curator, reads, rate),
                    rate,
                    rate * discovery->units,
                    .regret = PICK_REGRET,
                    .noise = MEAN_NOISE};
}

Estimate estimate_mean(Discovery *discovery, FeatureList reads, Scoring scoring)
{
    Search search = open_sample(discovery, reads, USUAL_SAMPLE);
    scoring.candidate_count = 1;
    add_candidates(&search, scoring);
    Estimate mean = confirm_candidate(&search, 0);
    close_search(&search);
    return mean;
}

double affordable_candidates(const Discovery *discovery)
{
    double terms = TERMS_PER_CELL * discovery->rows * discovery->probe_count;
    return CLAMP(terms, LEAST_TERMS, MOST_TERMS) / fmin(LEAST_SAMPLE, discovery->units);
}

Search open_search(Discovery *discovery, double candidate_count)
{
    int *features = ALLOCATE(int, discovery->probe_count);
    FOR_EACH_PROBE(probe, discovery)
    features[probe->feature] = probe->feature;
    double size = SAMPLE_TERMS / fmax(candidate_count, 1);
    Search search = open_sample(discovery, (FeatureList){features, discovery->probe_count},
                                CLAMP(size, LEAST_SAMPLE, MOST_SAMPLE));
    deallocate(features);
    return search;
}

/* `skipped` is given in rows of the table. */
void add_candidates(Search *search, Scoring scoring)
{
    scoring.skipped = (int)fmax(scoring.skipped * search->size / search->discovery->rows, 1);
    scores_add(search->scores, scoring);
    search->count += scoring.candidate_count;
}

int pick_candidate(Search *search, double (*preference)(const void *context, int candidate),
                   const void *context)
{
    double *bonuses = ALLOCATE(double, search->count);
    int eligible = 0, chosen = NONE;
    for (int i = 0; i < search->count; i++) {
        bonuses[i] = preference(context, i) * search->size;
        if (bonuses[i] > -INFINITY) {
            eligible++;
            chosen = i;
        }
    }
    if (!can_continue(search->discovery)) {
        chosen = NONE;
    } else if (eligible > 1) {
        double noise = search->regret * search->size / (1 + log(eligible));
        chosen =
            choose_by_score(search->scores, bonuses,
                            cost_for(search->discovery, score_noise(search->scores, 1), noise, 1));
    }
    deallocate(bonuses);
    return chosen;
}

/* The noise includes that of sampling, which is all that there is without privacy. */
Estimate confirm_candidate(Search *search, int candidate)
{
    double cost = cost_for(search->discovery, score_noise(search->scores, 1),
                           search->noise * search->size, 1);
    return (Estimate){measure_score(search->scores, candidate, cost) / search->size,
                      hypot(score_noise(search->scores, cost), sqrt(search->size) / 2) /
                          search->size};
}

void close_search(Search *search)
{
    scores_close(search->scores);
}

static int count_decimals(const void *context, const Cell *row)
{
    double number = row[((const Probe *)context)->feature].number;
    int decimals = 0;
    while (decimals <= GRID_DECIMALS && !is_multiple(number, 1 / pow(10, decimals)))
        decimals++;
    return isfinite(number) ? decimals : NONE;
}

double measure_grid(Discovery *discovery, const Probe *probe)
{
    if (probe->bounds.whole)
        return 1;
    Estimate *shares = estimate_shares(
        discovery, (RowBinning){GRID_DECIMALS + 2, count_decimals, probe, {&probe->feature, 1}},
        OFF_GRID_SHARE / 8, 1);
    int decimals = GRID_DECIMALS + 1;
    while (decimals > 0 && !surely_above(shares[decimals], OFF_GRID_SHARE / 2))
        decimals--;
    return decimals > GRID_DECIMALS || !surely_above(shares[decimals], 0) ? 0
                                                                          : 1 / pow(10, decimals);
}
