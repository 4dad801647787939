/* DP-CTGAN: the generator learns from a critic trained by DP-SGD, and from noisy marginals. */
#include <math.h>

#include "methods/gan/guided.h"
#include "methods/gan/trainer.h"

/* The critic needs many rows to see past its noise, so its share grows with them. */
#define LEAST_CRITIC_SHARE 0.05
#define CRITIC_SHARE 0.1
#define ROWS_FOR_CRITIC_SHARE 20000
#define CRITIC_STEPS_PER_EPOCH 8
#define BATCH_ROWS 1024
#define MAX_SAMPLING_RATE 0.25

static BudgetPlan plan(const Settings *settings, double rows, int feature_count)
{
    double share =
        settings->has_critic_share
            ? settings->critic_share
            : fmax(LEAST_CRITIC_SHARE, CRITIC_SHARE * fmin(1, rows / ROWS_FOR_CRITIC_SHARE));
    if (share == 0)
        return (BudgetPlan){0};
    return (BudgetPlan){
        .sgd_share = share,
        .sgd_sampling_rate = settings->batch_size ? fmin(1, settings->batch_size / rows)
                                                  : fmin(MAX_SAMPLING_RATE, BATCH_ROWS / rows),
        .sgd_steps = CRITIC_STEPS_PER_EPOCH * (settings->epochs ?: DEFAULT_EPOCHS),
    };
}

static void fit(const Training *training, Model *model)
{
    train_gan(&(Recipe){LOGISTIC_LOSS, ON_MODES, BY_NOISY_GRADIENTS}, training, model);
}

const Method DPCTGAN = {.name = "dpctgan", .is_private = true, .plan = plan, .fit = fit};
