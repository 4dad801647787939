#include "methods/gan/guided.h"

#include "base/common.h"
#include "methods/gan/adversary.h"
#include "methods/gan/dependence.h"
#include "methods/gan/guidance.h"
#include "methods/gan/shares.h"

#define LEARNING_RATE 0.04
/* Per row, at a misfit of 1. A generator that fits better than that is following the noise. */
#define DEPENDENCE_PRICE 0.025
#define LEAST_MISFIT 0.6
#define GREATEST_MISFIT 1.5
#define PRICE_DECAY 0.95
/* The critic's pull on the generator, per row, over the features. */
#define CRITIC_STRENGTH 32.0
/*
 * A fraction of the steps. The critic starts late, to spend its budget on what marginals miss, and
 * goes on to the end, since the generator would exploit one that stood still.
 */
#define CRITIC_START 0.2

_Static_assert(MAX_GUIDANCE_TERMS + 3 <= MAX_LOSS_TERMS, "the other terms fit too");

typedef struct Guided {
    const Training *training;
    Guidance *guidance;
    Adversary *adversary;
    float price;
    int critic_steps;
    Random *random;
} Guided;

/* More points pay only when the noise lets finer structure through. */
static int default_points(double signal)
{
    return signal < 1500 ? 256 : 512;
}

static void adjust_price(Guided *guided)
{
    double misfit = CLAMP(guidance_misfit(guided->guidance), LEAST_MISFIT, GREATEST_MISFIT);
    double due = DEPENDENCE_PRICE * guided->training->rows / misfit;
    guided->price += (float)((1 - PRICE_DECAY) * (due - guided->price));
}

static void train_opponents(Game *game, double progress)
{
    Guided *guided = game->state;
    const Training *training = guided->training;
    adjust_price(guided);
    guidance_advance(guided->guidance, progress, guided->random);
    double due = training->plan.sgd_steps * ((progress - CRITIC_START) / (1 - CRITIC_START));
    if (guided->critic_steps == 0 && due > 0)
        game->terms[game->term_count++] = adversary_loss(
            guided->adversary, (float)(CRITIC_STRENGTH * training->rows / training->feature_count));
    for (; guided->critic_steps < due; guided->critic_steps++)
        adversary_step(guided->adversary, game->mixture);
}

Game guided_game(const Training *training, Random *random)
{
    const Settings *settings = training->settings;
    int points = settings->latent_points ?: default_points(signal_to_noise(training));
    Mixture *mixture = mixture_new(training, points, random);

    Guided *guided = ALLOCATE(Guided, 1);
    *guided = (Guided){training, .random = random};
    Game game = {
        mixture,
        {shares_loss(mixture, training->rows, 0), dependence_loss(mixture, &guided->price, random)},
        .term_count = 2,
        .steps = STEPS_PER_EPOCH * (settings->epochs ?: DEFAULT_EPOCHS),
        .learning_rate = LEARNING_RATE,
        .state = guided,
        .train_opponents = train_opponents};
    guided->guidance = guidance_new(mixture, training, game.terms, &game.term_count);
    if (training->plan.sgd_steps > 0)
        guided->adversary = adversary_new(mixture, training, random);
    return game;
}
