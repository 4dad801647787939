#include "methods/gan/guided.h"

#include "base/common.h"
#include "methods/gan/adversary.h"
#include "methods/gan/guidance.h"
#include "methods/gan/shares.h"

#define LEARNING_RATE 0.02
/* The price of information, over the signal-to-noise ratio. */
#define INFORMATION_PRICE 0.14
/* The critic's pull on the generator, over the price of information. */
#define CRITIC_STRENGTH 1.0
/* Fractions of the steps. The critic starts late, to spend its budget on what marginals miss. */
#define CRITIC_START 0.3
#define CRITIC_END 0.9
/* Few points learn the outline cheaply. They are split between these fractions of the steps. */
#define FIRST_SPLIT 0.2
#define LAST_SPLIT 0.5

_Static_assert(MAX_GUIDANCE_TERMS + 2 <= MAX_LOSS_TERMS, "the shares and the critic fit too");

typedef struct Guided {
    Guidance *guidance;
    Adversary *adversary;
    float critic_strength;
    int critic_steps, planned_critic_steps;
    Random *random;
} Guided;

/* More points pay only when the noise lets finer structure through. */
static int default_points(double signal)
{
    return signal < 400 ? 256 : signal < 1500 ? 512 : 1024;
}

static double fraction_between(double progress, double start, double end)
{
    return CLAMP((progress - start) / (end - start), 0, 1);
}

static void split_when_due(Mixture *mixture, double progress, Random *random)
{
    double due = pow(mixture->slice_capacity, fraction_between(progress, FIRST_SPLIT, LAST_SPLIT));
    while (LESSER(2 * mixture->slice_count, mixture->slice_capacity) <= due + 1e-9 &&
           mixture->slice_count < mixture->slice_capacity)
        mixture_split(mixture, random);
}

static void set_points(Game *game, double progress)
{
    Guided *guided = game->state;
    split_when_due(game->mixture, progress, guided->random);
}

static void train_opponents(Game *game, double progress)
{
    Guided *guided = game->state;
    guidance_advance(guided->guidance, progress, guided->random);
    double due =
        guided->planned_critic_steps * fraction_between(progress, CRITIC_START, CRITIC_END);
    if (guided->critic_steps == 0 && due > 0)
        game->terms[game->term_count++] =
            adversary_loss(guided->adversary, guided->critic_strength);
    for (; guided->critic_steps < due; guided->critic_steps++)
        adversary_step(guided->adversary, game->mixture);
}

Game guided_game(const Training *training, Random *random)
{
    const Settings *settings = training->settings;
    double signal = signal_to_noise(training);
    double price = INFORMATION_PRICE * signal;
    Mixture *mixture =
        mixture_new(training, settings->latent_points ?: default_points(signal), random);

    Guided *guided = ALLOCATE(Guided, 1);
    *guided = (Guided){.critic_strength = (float)(CRITIC_STRENGTH * price),
                       .planned_critic_steps = training->plan.sgd_steps,
                       .random = random};
    Game game = {mixture,
                 {shares_loss(mixture, training->rows, price)},
                 .term_count = 1,
                 .steps = STEPS_PER_EPOCH * (settings->epochs ?: DEFAULT_EPOCHS),
                 .learning_rate = LEARNING_RATE,
                 .state = guided,
                 .set_points = set_points,
                 .train_opponents = train_opponents};
    guided->guidance = guidance_new(mixture, training, game.terms, &game.term_count);
    if (training->plan.sgd_steps > 0)
        guided->adversary = adversary_new(mixture, training, random);
    return game;
}
