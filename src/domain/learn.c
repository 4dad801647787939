#include "domain/learn.h"

#include "base/common.h"
#include "domain/codes.h"
#include "domain/labels.h"
#include "domain/numbers.h"

/* Half of the 1 in 10,000 allowed; the rest covers looking at the counts after every round. */
#define INVENTION_RISK 0.5e-4
#define COUNTING_SHARE 0.02
#define MIN_SHARE 0.08
#define MAX_SHARE 0.95
/* The method's claim for each feature, at the strength where pairs start to be worth measuring. */
#define METHOD_CLAIM 0.65
#define USABLE_STRENGTH 60
/* What a survey may spend however far it is ahead of its target, as a share of that target. */
#define LEAST_ALLOWANCE 0.02
/* Requests are limited one by one, as claims, and together, as a share of the budget. */
#define MAX_REQUEST_CLAIM 15
#define REQUEST_SHARE 0.3
/* For speed, the first rounds see only a sample of a table that is far beyond both of these. */
#define SAMPLE_ROWS 150000
#define SAMPLE_STRENGTH 15000

typedef struct Stage {
    Curator *curator;
    Survey *surveys, *end;
    double budget;   /* for this stage and the method together */
    double share;    /* of the budget for this stage; 0 to follow the difficulties */
    double strength; /* the rows over the noise, were the budget divided evenly among features */
    double granted;  /* for requests so far */
} Stage;

static const SurveyMethod *method_for(const Survey *survey)
{
    if (survey->feature->is_echo || survey->feature->is_coded)
        return survey->feature->is_echo ? &ECHO_SURVEY : &CODE_SURVEY;
    return survey->feature->kind == FEATURE_NUMBER ? &NUMBER_SURVEY : &LABEL_SURVEY;
}

int count_searches(const Feature *features, int feature_count)
{
    static const int SEARCHES[] = {
        [FEATURE_NUMBER] = 1, [FEATURE_PUBLIC_LABELS] = 0, [FEATURE_PRIVATE_LABELS] = 2};
    int searches = 0;
    for (int i = 0; i < feature_count; i++)
        searches += features[i].is_echo || features[i].is_coded ? 0 : SEARCHES[features[i].kind];
    return searches;
}

/* Costs in this proportion minimise a sum of errors that each go as difficulty / sqrt(cost). */
static double claim(const Survey *survey)
{
    return pow(survey->difficulty, 2.0 / 3);
}

static double total_claims(const Stage *stage)
{
    double claims = 0;
    for (Survey *survey = stage->surveys; survey < stage->end; survey++)
        claims += claim(survey);
    return claims;
}

/*
 * The stage's cost apart from requests. The method claims more as the noise falls: in heavy noise
 * only single columns can be learnt.
 */
static double ordinary_cost(const Stage *stage)
{
    if (stage->share > 0)
        return stage->share * stage->budget - stage->granted;
    double claims = total_claims(stage), strength = stage->strength / USABLE_STRENGTH;
    double method_claim = METHOD_CLAIM * pow(strength, strength > 1 ? 0.62 : 1.5);
    double share = claims / (claims + method_claim * (double)(stage->end - stage->surveys));
    return CLAMP(share, MIN_SHARE, MAX_SHARE) * (stage->budget - stage->granted);
}

/* What the stage may still spend before it reaches into the method's part. */
static double left_to_spend(const Stage *stage)
{
    double spent = stage->budget - curator_remaining(stage->curator);
    return stage->granted + ordinary_cost(stage) - spent;
}

/* Meets small requests first, for half a search may find nothing. Returns the sum granted. */
static double grant_requests(Stage *stage)
{
    double left = stage->share > 0 ? left_to_spend(stage) : curator_remaining(stage->curator);
    double most = REQUEST_SHARE * fmax(left, 0), grants = INFINITY;
    for (double limit = most; grants > most; limit *= 0.9) {
        grants = 0;
        for (Survey *survey = stage->surveys; survey < stage->end; survey++)
            grants += survey->grant = fmin(survey->request, limit);
    }
    for (Survey *survey = stage->surveys; survey < stage->end; survey++)
        survey->request = 0;
    stage->granted += grants;
    return grants;
}

/* Divides what the stage has left so that each survey's total follows its claim. */
static void set_allowances(Stage *stage)
{
    double grants = grant_requests(stage), left = left_to_spend(stage) - grants;
    /* A share that follows the difficulties may have fallen below what is already spent. */
    if (stage->share == 0)
        left = fmax(left, LEAST_ALLOWANCE * ordinary_cost(stage) / stage->budget *
                              (curator_remaining(stage->curator) - grants));
    double claim_cost = ordinary_cost(stage) / total_claims(stage), wanted = 0;
    for (Survey *survey = stage->surveys; survey < stage->end; survey++) {
        double target = survey->is_finished ? 0 : claim_cost * claim(survey);
        wanted += survey->allowance =
            fmax(target - fmax(survey->spent, 0), LEAST_ALLOWANCE * target);
        survey->claim_cost = claim_cost;
        survey->max_request = fmin(MAX_REQUEST_CLAIM * claim_cost, REQUEST_SHARE * stage->budget);
    }
    for (Survey *survey = stage->surveys; survey < stage->end; survey++) {
        survey->allowance *= wanted > 0 ? fmax(left, 0) / wanted : 0;
        survey->allowance += survey->grant;
        survey->spent -= survey->grant;
    }
}

/* Pools the direct count with the total of each feature that agrees with it. */
static NoisyCount pool_rows(const Stage *stage, NoisyCount counted)
{
    NoisyCount rows = counted;
    for (Survey *survey = stage->surveys; survey < stage->end; survey++) {
        NoisyCount total = survey->method->count_rows(survey);
        if (fabs(noisy_deviations(noisy_difference(total, counted))) < 3)
            rows = noisy_pool(rows, total);
    }
    return rows;
}

static void tell_rows(const Stage *stage, NoisyCount rows)
{
    for (Survey *survey = stage->surveys; survey < stage->end; survey++) {
        survey->rows = (NoisyCount){fmax(rows.count, 1), rows.variance};
        survey->strength = stage->strength * (1 + survey->prior_gain);
    }
}

/* The risk is for a whole training, which may have other curators. */
static double invention_risk(const Curator *curator)
{
    Guarantee whole = budget_guarantee(curator_budget(curator));
    if (isinf(whole.epsilon))
        return INVENTION_RISK;
    return INVENTION_RISK * curator_remaining(curator) /
           pow(gaussian_budget(whole.epsilon, whole.delta).mu, 2);
}

LearntDomains learn_domains(Curator *curator, const Feature *features, int feature_count,
                            double share)
{
    LearntDomains learnt = {ALLOCATE(Domain, feature_count), curator_held_rows(curator)};
    if (feature_count == 0)
        return learnt;

    Survey *surveys = ALLOCATE(Survey, feature_count);
    Stage stage = {curator, surveys, surveys + feature_count, curator_remaining(curator), share};
    double risk = invention_risk(curator) / feature_count;
    Survey counter = {curator, .sampling_rate = 1};
    double even_noise = survey_noise(&counter, stage.budget / feature_count);
    stage.strength = learnt.rows / even_noise;
    for (int i = 0; i < feature_count; i++) {
        stage.surveys[i] = (Survey){curator, &features[i], i, risk};
        if (features[i].is_echo)
            surveys[features[i].original].echo = &surveys[i];
        surveys[i].method = method_for(&surveys[i]);
        surveys[i].method->open(&surveys[i]);
    }

    double counting_cost = COUNTING_SHARE * ordinary_cost(&stage);
    NoisyCount counted = *survey_measure(&counter, EVERY_CELL, counting_cost);
    NoisyCount rows = counted;
    stage.strength = fmax(rows.count, 0) / even_noise;
    double rate =
        fmax(SAMPLE_ROWS / fmax(rows.count, 1), SAMPLE_STRENGTH / fmax(stage.strength, 1));
    for (Survey *survey = stage.surveys; survey < stage.end; survey++)
        survey->sampling_rate = rate < 0.5 ? rate : 1;
    for (int round = 0; round < ROUNDS; round++) {
        tell_rows(&stage, rows);
        set_allowances(&stage);
        if (round == MAIN_ROUND)
            search_small_tails(surveys, feature_count);
        for (Survey *survey = stage.surveys; survey < stage.end; survey++)
            if (survey->allowance > 0)
                survey->method->run_round(survey, round);
        rows = pool_rows(&stage, counted);
    }
    tell_rows(&stage, rows);
    for (Survey *survey = stage.surveys; survey < stage.end; survey++)
        learnt.domains[survey->index] = survey->method->close(survey);
    learnt.rows = fmax(rows.count, 0);
    return learnt;
}
