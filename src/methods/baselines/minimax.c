#include "methods/baselines/minimax.h"

#include "base/common.h"
#include "methods/baselines/dense_critic.h"
#include "methods/baselines/distance.h"
#include "methods/gan/shares.h"
#include "nn/vectors.h"

/* A table of more modes gets fewer epochs, to bound the time. */
#define MAX_MODE_EPOCHS 2e5
#define LEARNING_RATE 0.008
/* Per nat that a point tells about a feature. */
#define INFORMATION_PRICE 0.0007
/* Added to that, over the signal-to-noise ratio, so that noisy votes invent no dependence. */
#define NOISE_PRICE 50.0
/* Added to a share before its error is divided by it. */
#define SHARE_FLOOR 0.02
/* The final weights are the mean over the steps after this fraction. */
#define AVERAGING_START 0.6
#define FINAL_POINTS 4096
#define MAX_FINAL_PROBABILITIES 2e6

typedef struct Pace {
    int epochs;
    /*
     * Of the shares' chi-squared error, which damps the game. Too much drives the features towards
     * independence, since only then does every random slice have the right shares.
     */
    double shares_weight;
} Pace;

static const Pace PACES[] = {[LOGISTIC_LOSS] = {50, 2}, [WASSERSTEIN_LOSS] = {100, 0.7}};
/* Every step costs a pass over the teachers, and more steps only spread the budget thinner. */
static const Pace STUDENT_PACE = {30, 0.7};

static LossTerm loose_shares_loss(const Mixture *mixture, double weight, double information_price)
{
    SharesTarget *target = shares_target_new(mixture, 1);
    target->information_price = information_price;
    for (int mode = 0; mode < layout_width(mixture->generator.layout); mode++) {
        target->counts[mode] = mixture->shares[mode];
        target->variances[mode] = (float)((mixture->shares[mode] + SHARE_FLOOR) / weight);
    }
    return shares_loss(mixture, target);
}

/* Leaves the generator with the mean of its last weights. */
static void play(Mixture *mixture, Conditions *conditions, DenseCritic *critic,
                 const LossTerm *terms, int term_count, int steps)
{
    Generator *generator = &mixture->generator;
    float *mean = duplicate(generator->parameters, generator->parameter_count, sizeof(float));
    for (int step = 0, averaged = 0; step < steps; step++) {
        draw_points(conditions, mixture);
        mixture_step(mixture, terms, term_count, LEARNING_RATE, step, steps);
        dense_critic_step(critic, mixture);
        if (step + 1 > AVERAGING_START * steps) {
            float weight = 1.F / (float)++averaged;
            scale_vector(mean, 1 - weight, generator->parameter_count);
            add_scaled(mean, weight, generator->parameters, generator->parameter_count);
        }
    }
    generator->parameters = mean;
}

Network train_minimax(const Recipe *recipe, const Training *training)
{
    const Settings *settings = training->settings;
    Random random = {training->seed};
    Conditions *conditions = conditions_new(recipe, training, &random);
    Mixture *mixture = mixture_open(training, conditions->shape, SLICE_POINTS, &random);
    int modes = layout_width(mixture->generator.layout);
    Pace pace = recipe->has_teachers ? STUDENT_PACE : PACES[recipe->loss];
    int epochs = settings->epochs ?: (int)CLAMP(MAX_MODE_EPOCHS / modes, 1, pace.epochs);
    int steps = recipe->has_teachers || conditions->row_count > 0 ? STEPS_PER_EPOCH * epochs : 0;

    double price = INFORMATION_PRICE;
    if (recipe->has_teachers)
        price += NOISE_PRICE / signal_to_noise(training->curator, training->rows);
    DenseCritic *critic = dense_critic_new(recipe, training, conditions, steps);
    LossTerm terms[3] = {loose_shares_loss(mixture, pace.shares_weight, price),
                         dense_critic_loss(critic)};
    int term_count = 2;
    if (conditions->conditioning == ON_REAL_ROWS)
        terms[term_count++] = distance_loss(mixture, recipe->lambda);
    play(mixture, conditions, critic, terms, term_count, steps);

    mixture_resize(mixture, settings->latent_points
                                ?: (int)fmin(FINAL_POINTS, MAX_FINAL_PROBABILITIES / modes));
    draw_points(conditions, mixture);
    mixture_match_shares(mixture, mixture->shares);
    return mixture_network(mixture);
}
