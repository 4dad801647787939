#include "methods/gan/trainer.h"

#include "base/common.h"
#include "methods/gan/adversary.h"
#include "methods/gan/guidance.h"
#include "methods/gan/shares.h"

#define STEPS_PER_EPOCH 20
#define LEARNING_RATE 0.02
#define WARM_UP_STEPS 10
/* The last part of the steps, over which the rate falls to zero. */
#define COOL_DOWN 0.25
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

/* More points pay only when the noise lets finer structure through. */
static int default_points(double signal)
{
    return signal < 400 ? 256 : signal < 1500 ? 512 : 1024;
}

static float learning_rate(int step, int steps)
{
    return (float)(LEARNING_RATE * fmin(1, (step + 1.) / WARM_UP_STEPS) *
                   fmin(1, (steps - step) / (COOL_DOWN * steps)));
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

void train_gan(const Training *training, Model *model)
{
    blas_load();
    const Settings *settings = training->settings;
    Random random = {training->seed};
    double signal = signal_to_noise(training);
    double price = INFORMATION_PRICE * signal;
    Mixture *mixture =
        mixture_new(training, settings->latent_points ?: default_points(signal), &random);

    LossTerm terms[MAX_GUIDANCE_TERMS + 2] = {shares_loss(mixture, training->rows, price)};
    int term_count = 1;
    Guidance *guidance = guidance_new(mixture, training, terms, &term_count);
    Adversary *adversary = NULL;
    if (training->plan.sgd_steps > 0) {
        adversary = adversary_new(mixture, training, &random);
        terms[term_count] = adversary_loss(adversary, (float)(CRITIC_STRENGTH * price));
    }

    int steps = STEPS_PER_EPOCH * (settings->epochs ?: DEFAULT_EPOCHS);
    for (int step = 0, critic_steps = 0; step < steps; step++) {
        double progress = (step + 1.) / steps;
        split_when_due(mixture, progress, &random);
        mixture_step(mixture, terms, term_count + (critic_steps > 0), learning_rate(step, steps));
        guidance_advance(guidance, progress, &random);
        double critic_due =
            training->plan.sgd_steps * fraction_between(progress, CRITIC_START, CRITIC_END);
        for (; critic_steps < critic_due; critic_steps++)
            adversary_step(adversary, mixture);
        report_fit_progress(progress);
    }
    mixture_export(mixture, model);
}
