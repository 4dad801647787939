#include "domain/learn.h"

#include "base/common.h"
#include "domain/survey.h"

/* Half of the 1 in 10,000 allowed; the rest covers looking at the counts after every round. */
#define INVENTION_RISK 0.5e-4
#define COUNTING_SHARE 0.02
#define MAX_SHARE 0.95
/* The method's claim for each feature, at the strength where pairs start to be worth measuring. */
#define METHOD_CLAIM 0.65
#define USABLE_STRENGTH 60
/* What a survey may spend however far it is ahead of its target, as a share of that target. */
#define LEAST_ALLOWANCE 0.02

typedef struct Stage {
    Survey *surveys;
    int feature_count;
    double budget;   /* for this stage and the method together */
    double share;    /* of the budget for this stage; 0 to follow the difficulties */
    double strength; /* the rows over the noise, were the budget divided evenly among features */
} Stage;

static const SurveyMethod *method_for(const Survey *survey)
{
    return survey->feature->kind == FEATURE_NUMBER ? &NUMBER_SURVEY : &LABEL_SURVEY;
}

int count_searches(const Feature *features, int feature_count)
{
    static const int SEARCHES[] = {
        [FEATURE_NUMBER] = 1, [FEATURE_PUBLIC_LABELS] = 0, [FEATURE_PRIVATE_LABELS] = 2};
    int searches = 0;
    for (int i = 0; i < feature_count; i++)
        searches += SEARCHES[features[i].kind];
    return searches;
}

/* Costs in this proportion minimise a sum of errors that each go as difficulty / sqrt(cost). */
static double claim(const Survey *survey)
{
    return pow(survey->difficulty, 2.0 / 3);
}

/* The method claims more as the noise falls: in heavy noise only single columns can be learnt. */
static double stage_share(const Stage *stage)
{
    if (stage->share > 0)
        return stage->share;
    double claims = 0;
    for (int i = 0; i < stage->feature_count; i++)
        claims += claim(&stage->surveys[i]);
    double strength = stage->strength / USABLE_STRENGTH;
    double method_claim = METHOD_CLAIM * pow(strength, strength > 1 ? 0.55 : 1.5);
    return fmin(claims / (claims + method_claim * stage->feature_count), MAX_SHARE);
}

static double allowance_at(const Survey *survey, double cost_per_claim)
{
    double target = survey->is_finished ? 0 : cost_per_claim * claim(survey);
    return fmax(target - survey->spent, LEAST_ALLOWANCE * target);
}

static double left_to_spend(const Stage *stage)
{
    double remaining = curator_remaining(stage->surveys->curator);
    double left = remaining - (1 - stage_share(stage)) * stage->budget;
    /* A share that follows the difficulties may have fallen below what is already spent. */
    return stage->share > 0 ? left : fmax(left, LEAST_ALLOWANCE * stage_share(stage) * remaining);
}

/* Divides what the stage has left so that each survey's total follows its claim. */
static void set_allowances(Stage *stage)
{
    double left = left_to_spend(stage);
    double claims = 0;
    for (int i = 0; i < stage->feature_count; i++)
        claims += stage->surveys[i].is_finished ? 0 : claim(&stage->surveys[i]);

    double low = 0;
    double high = claims > 0 ? left / (LEAST_ALLOWANCE * claims) : 0;
    for (int step = 0; step < 30; step++) {
        double middle = (low + high) / 2;
        double total = 0;
        for (int i = 0; i < stage->feature_count; i++)
            total += allowance_at(&stage->surveys[i], middle);
        if (total < left)
            low = middle;
        else
            high = middle;
    }
    for (int i = 0; i < stage->feature_count; i++)
        stage->surveys[i].allowance = allowance_at(&stage->surveys[i], low);
}

static int only_bin(const void *context, Cell cell)
{
    return 0;
}

static NoisyCount at_least_one(NoisyCount rows)
{
    return (NoisyCount){fmax(rows.count, 1), rows.variance};
}

/* Pools the direct count with the total of each feature that agrees with it. */
static NoisyCount pool_rows(const Stage *stage, NoisyCount counted)
{
    NoisyCount rows = counted;
    for (int i = 0; i < stage->feature_count; i++) {
        NoisyCount total = method_for(&stage->surveys[i])->count_rows(&stage->surveys[i]);
        if (fabs(noisy_deviations(noisy_difference(total, counted))) < 3)
            rows = noisy_pool(rows, total);
    }
    return rows;
}

LearntDomains learn_domains(Curator *curator, const Feature *features, int feature_count,
                            double share)
{
    LearntDomains learnt = {ALLOCATE(Domain, feature_count), curator_held_rows(curator)};
    if (feature_count == 0)
        return learnt;

    Stage stage = {ALLOCATE(Survey, feature_count), feature_count, curator_remaining(curator),
                   share};
    for (int i = 0; i < feature_count; i++) {
        stage.surveys[i] = (Survey){curator, &features[i], i, INVENTION_RISK / feature_count};
        method_for(&stage.surveys[i])->open(&stage.surveys[i]);
    }
    double even_noise = survey_noise(stage.surveys, stage.budget / feature_count);
    stage.strength = learnt.rows / even_noise;

    Survey counter = {curator};
    double counting_cost = COUNTING_SHARE * stage_share(&stage) * stage.budget;
    NoisyCount counted = *survey_measure(&counter, (Binning){1, only_bin}, counting_cost);
    NoisyCount rows = counted;
    stage.strength = fmax(rows.count, 0) / even_noise;
    for (int round = 0; round < ROUNDS; round++) {
        set_allowances(&stage);
        for (Survey *survey = stage.surveys; survey < stage.surveys + feature_count; survey++) {
            survey->rows = at_least_one(rows);
            if (survey->allowance > 0)
                method_for(survey)->run_round(survey, round);
        }
        rows = pool_rows(&stage, counted);
    }
    for (int i = 0; i < feature_count; i++) {
        stage.surveys[i].rows = at_least_one(rows);
        stage.surveys[i].counted = counted;
        learnt.domains[i] = method_for(&stage.surveys[i])->close(&stage.surveys[i]);
    }
    learnt.rows = fmax(rows.count, 0);
    return learnt;
}
