/*
 * Black-box: the attacker sees only the finished model. The canary is odd in every way at once: an
 * outlier, a new category, and a combination of public categories that nobody else has.
 */
#include "audit/bound.h"
#include "base/common.h"
#include "model/sampler.h"
#include "support/curators.h"
#include "support/host.h"
#include "support/people.h"

#define TRIALS 400
#define UNITS 1000
#define SAMPLED_ROWS 5000
#define CANARY_CITY "Atlantis"
#define CANARY_INCOME 1e9

static const Terms TERMS = {1, 1e-5, 1};

enum {
    ROW_COUNT,
    RANGE,
    CATEGORY,
    COMBINATION,
    ATTACKS
};
static const char *const ATTACK_NAMES[] = {"row count", "range", "category", "combination"};

static Model *train(const Method *method, bool with_canary)
{
    Curator *curator = sole_curator(TERMS, PERSON_FEATURES);
    Intake *intake = intake_open(curator, 1 << 24);
    Person canary = {0, {.number = 110}, {.number = CANARY_INCOME}, 2, 1, CANARY_CITY, "canary"};
    take_in_people(intake, (People){&canary, with_canary});
    take_in_people(intake, ordinary_people(UNITS, 1));
    intake_close(intake);
    return synthesize_people(method, curator);
}

static bool is_label(const Bin *bin, const char *label)
{
    return bin->kind == BIN_LABEL && strcmp(bin->label, label) == 0;
}

static double income_reach(const Bin *bin)
{
    return bin->kind == BIN_NUMBERS ? bin->high : 0;
}

static double is_canary_city(const Bin *bin)
{
    return is_label(bin, CANARY_CITY);
}

static double best_bin(const Domain *domain, double (*score)(const Bin *))
{
    double best = 0;
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count; mode++)
        for (int bin = 0; bin < mode->bin_count; bin++)
            best = GREATER(best, score(&mode->bins[bin]));
    return best;
}

static double sampled_combinations(const Model *model)
{
    const bool wanted[PERSON_FEATURES] = {[PLAN] = true, [ACTIVE] = true};
    Sampler *sampler = sampler_open(model, 1, wanted, NULL, 0);
    int hits = 0;
    for (int row = 0; row < SAMPLED_ROWS; row++) {
        Draw draws[PERSON_FEATURES];
        sampler_draw(sampler, row, 0, draws);
        hits += is_label(draws[PLAN].bin, "2") && is_label(draws[ACTIVE].bin, "1");
    }
    return hits;
}

static bool audit_method(const Method *method)
{
    Scores scores = scores_new(ATTACKS, TRIALS);
    for (int trial = 0; trial < TRIALS; trial++)
        for (int side = 0; side < 2; side++) {
            const Model *model = train(method, side);
            *score_at(&scores, side, ROW_COUNT, trial) = (double)model->row_count;
            *score_at(&scores, side, RANGE, trial) =
                best_bin(&model->domains[INCOME], income_reach);
            *score_at(&scores, side, CATEGORY, trial) =
                best_bin(&model->domains[CITY], is_canary_city);
            *score_at(&scores, side, COMBINATION, trial) = sampled_combinations(model);
            release_all();
        }
    Bound bound = lower_bound(&scores, TERMS.delta);
    return report(method->name, ATTACK_NAMES[bound.attack], TRIALS, bound.epsilon, TERMS.epsilon);
}

bool audit_trainings(const char *only_method)
{
    if (only_method)
        return audit_method(find_method(only_method));
    bool passed = true;
    for (const Method *const *method = METHODS; *method; method++)
        if ((*method)->is_private)
            passed &= audit_method(*method);
    return passed;
}
