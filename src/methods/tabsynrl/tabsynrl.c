/*
 * TabSynRL: the generator is tuned by a reward, the probability that a classifier gives the target
 * from the other features. The tuning is one step of reward-weighted regression (Peters and Schaal,
 * 2007): each point gets a copy for each class, whose rows are weighted by that class's reward.
 */
#include "base/common.h"
#include "methods/dpctgan/dpctgan.h"
#include "methods/tabsynrl/classifier.h"
#include "nn/vectors.h"

#define CLASSIFIER_SHARE 0.22
#define CLASSIFIER_STEPS 300
#define BATCH_ROWS 2048
/*
 * The classifier's logits are scaled by these. The first shows its boundary more clearly than real
 * rows do, and the second keeps the target's rate in each group.
 */
#define SHARPNESS 1.3F
#define FAITHFUL_SHARPNESS 0.8F
/* Beside them, the logits that a point itself gives the classes, which hold what is not linear. */
#define OWN_WEIGHT 0.6F
#define DRAWS_PER_POINT 32
#define INTERCEPT_ROUNDS 12

static BudgetPlan plan(const Settings *settings, double rows, double signal)
{
    return (BudgetPlan){.sgd_share = CLASSIFIER_SHARE,
                        .sgd_sampling_rate = fmin(1, (settings->batch_size ?: BATCH_ROWS) / rows),
                        .sgd_steps = CLASSIFIER_STEPS};
}

typedef float Logits[MAX_CLASSES_TOLD];

typedef struct Reward {
    const Mixture *mixture;
    Layout layout;
    Axis target;
    Matrix mode_logits;
    Logits intercepts;
    uint8_t *draws; /* [draw][point][feature] */
    Logits *logits; /* [draw][point], without the intercepts */
} Reward;

static void set_own_logits(const Reward *reward, int point, float *logits)
{
    Matrix probabilities =
        feature_of(reward->mixture, reward->mixture->pass.probabilities, reward->target.feature);
    for (int mode = 0; mode < probabilities.rows; mode++)
        logits[axis_bin(reward->target, mode)] += matrix_row(probabilities, mode)[point];
    for (int k = 0; k < reward->target.size; k++)
        logits[k] = OWN_WEIGHT * logf(logits[k]);
}

static void draw_rows(Reward *reward, Random *random)
{
    int features = reward->layout.feature_count,
        rows = DRAWS_PER_POINT * reward->mixture->point_count;
    reward->draws = allocate(rows, features);
    reward->logits = ALLOCATE(Logits, rows);
    for (int row = 0; row < rows; row++) {
        uint8_t *modes = reward->draws + (size_t)row * features;
        if (row % SLICE_POINTS == 0) {
            check_cancel();
            mixture_draw_points(reward->mixture, row % reward->mixture->point_count, SLICE_POINTS,
                                random, modes);
        }
        set_own_logits(reward, row % reward->mixture->point_count, reward->logits[row]);
        for (int feature = 0; feature < features; feature++)
            add_scaled(
                reward->logits[row], 1,
                matrix_row(reward->mode_logits, reward->layout.starts[feature] + modes[feature]),
                reward->target.size);
    }
}

/* Adds the rewards of a drawn row, with one of its modes changed to another, to `sums`. */
static void add_rewards(const Reward *reward, int row, int from, int to, float weight, float *sums)
{
    Logits logits;
    for (int k = 0; k < reward->target.size; k++)
        logits[k] = reward->intercepts[k] + reward->logits[row][k] +
                    matrix_row(reward->mode_logits, to)[k] -
                    matrix_row(reward->mode_logits, from)[k];
    class_probabilities(logits, reward->target.size);
    for (int k = 0; k < reward->target.size; k++)
        sums[k] += weight * logits[k];
}

/* Sets the intercepts so that the classes get their measured shares. */
static void fit_intercepts(Reward *reward, const float *target_shares)
{
    const Mixture *mixture = reward->mixture;
    Logits wanted = {0};
    for (int mode = 0; mode < layout_modes(reward->layout, reward->target.feature); mode++)
        wanted[axis_bin(reward->target, mode)] += target_shares[mode];
    float scale = 1 / (float)(DRAWS_PER_POINT * mixture_total_weight(mixture));
    for (int round = 0; round < INTERCEPT_ROUNDS; round++) {
        check_cancel();
        Logits shares = {0};
        for (int row = 0; row < DRAWS_PER_POINT * mixture->point_count; row++)
            add_rewards(reward, row, 0, 0, scale * mixture->weights[row % mixture->point_count],
                        shares);
        for (int k = 0; k < reward->target.size; k++)
            reward->intercepts[k] += logf(wanted[k] / shares[k]);
    }
}

/* The copy for class k is point k * point_count + point of `tuned`. */
static void tune_point(const Reward *reward, int point, Mixture *tuned)
{
    const Mixture *mixture = reward->mixture;
    Layout layout = reward->layout;
    int points = mixture->point_count, target = reward->target.feature;
    for (int feature = 0; feature < layout.feature_count; feature++) {
        for (int mode = layout.starts[feature]; mode < layout.starts[feature + 1]; mode++) {
            Logits means = {0};
            for (int row = point; row < DRAWS_PER_POINT * points; row += points)
                add_rewards(reward, row,
                            layout.starts[feature] +
                                reward->draws[(size_t)row * layout.feature_count + feature],
                            mode, 1.F / DRAWS_PER_POINT, means);
            float logit = logf(matrix_row(mixture->pass.probabilities, mode)[point]);
            for (int k = 0; k < reward->target.size; k++) {
                bool is_barred = feature == target &&
                                 axis_bin(reward->target, mode - layout.starts[target]) != k;
                matrix_row(tuned->pass.offsets, mode)[k * points + point] =
                    logit + (is_barred ? -100 : logf(means[k]));
                if (feature == target)
                    tuned->log_weights[k * points + point] =
                        mixture->log_weights[point] + logf(means[k]);
            }
        }
    }
}

static Network rewarded_network(const Training *training, float sharpness)
{
    int target = training->target_feature,
        modes = count_modes(training->domains, training->feature_count);
    Resolutions resolutions = list_resolutions(training->domains, training->feature_count)[target];
    Axis classes = resolutions.axes[resolution_within(&resolutions, MAX_CLASSES_TOLD)];

    /* DP-SGD is for the classifier here. */
    Training marginals = *training;
    marginals.plan.sgd_steps = 0;
    Mixture *mixture = dpctgan_mixture(&marginals, MAX_PROBABILITIES / modes / classes.size);
    mixture_forward(mixture, NULL, 0);
    float *shares = measured_shares(training);

    Random random = {scramble(training->seed)};
    Reward reward = {mixture, mixture->generator.layout, classes,
                     train_classifier(training, mixture, classes)};
    scale_vector(reward.mode_logits.values, sharpness, modes * classes.size);
    draw_rows(&reward, &random);
    fit_intercepts(&reward, shares + reward.layout.starts[target]);
    Mixture *tuned = mixture_of_offsets(mixture, classes.size * mixture->point_count);
    for (int point = 0; point < mixture->point_count; point++) {
        check_cancel();
        tune_point(&reward, point, tuned);
    }
    mixture_match_shares(tuned, shares);
    return mixture_network(tuned);
}

static void fit(const Training *training, Model *model)
{
    model->network = rewarded_network(training, SHARPNESS);
}

static void fit_faithfully(const Training *training, Model *model)
{
    model->network = rewarded_network(training, FAITHFUL_SHARPNESS);
}

const Method REWARDED_DPCTGAN = {.is_private = true, .plan = plan, .fit = fit_faithfully};

const Method TABSYNRL = {
    .name = "tabsynrl", .is_private = true, .needs_target = true, .plan = plan, .fit = fit};
