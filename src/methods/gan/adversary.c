#include "methods/gan/adversary.h"

#include "base/common.h"
#include "base/parallel.h"
#include "methods/gan/critic_loss.h"
#include "nn/vectors.h"

#define LAYER_WIDTH 16
/* Over the root of the features, since the noise in each one's weights adds to a score. */
#define LEARNING_RATE 0.1
#define MOMENTUM_DECAY 0.9F
#define VARIANCE_DECAY 0.99F
/* The rate falls as the square when the whole run's gradients stand less far above their noise. */
#define FULL_SIGNAL 2200.0
/* The generator heeds a score little until its square passes this: less is mostly noise. */
#define DOUBT_PER_FEATURE 0.5F
/* The clip, over the mean norm of a generated row's score gradient, as for an undecided loss. */
#define CLIP_RATIO 0.5

typedef struct Slice {
    CriticPass pass;
    Random random;
    float weighted_norms;
} Slice;

struct Adversary {
    Critic critic;
    Adam adam;
    Sgd *sgd;
    const Mixture *mixture;
    Slice *slices;
    Matrix slice_gradients; /* of the generated rows */
    float *gradient;
    float expected_batch, learning_rate;
    float clip;
    float strength, mean_score;
};

static void score_slice(void *state, const Mixture *mixture, int index, int thread)
{
    Adversary *adversary = state;
    Slice *slice = &adversary->slices[index];
    slice->pass.row_count = SLICE_POINTS;
    mixture_draw_points(mixture, index * SLICE_POINTS, SLICE_POINTS, &slice->random,
                        slice->pass.modes);
    critic_evaluate(&adversary->critic, &slice->pass);
}

Adversary *adversary_new(const Mixture *mixture, const Training *training, Random *random)
{
    Adversary *adversary = ALLOCATE(Adversary, 1);
    Critic *critic = &adversary->critic;
    LayerWidths layers = training->settings->critic_layers;
    if (layers.count == 0)
        layers = (LayerWidths){1, {LAYER_WIDTH}};
    *critic = (Critic){mixture->generator.layout, mixture->shares, layers.count};
    memcpy(critic->widths, layers.widths, sizeof layers.widths);
    critic_initialise(critic, random);
    adversary->adam = adam_new(critic->parameter_count, MOMENTUM_DECAY, VARIANCE_DECAY);
    adversary->sgd = sgd_open(training->curator, critic_on_real_rows(critic));
    adversary->mixture = mixture;
    adversary->gradient = ALLOCATE(float, critic->parameter_count);
    adversary->expected_batch =
        training->plan.sgd_sampling_rate * training->rows * real_row_weight(training->curator);
    double signal = adversary->expected_batch * sqrt(training->plan.sgd_steps) /
                    curator_noise_multiplier(training->curator);
    adversary->learning_rate = (float)(LEARNING_RATE / sqrt(training->feature_count) *
                                       pow(fmin(1, signal / FULL_SIGNAL), 2));
    adversary->slice_gradients = matrix_new(mixture->slice_count, critic->parameter_count);
    adversary->slices = ALLOCATE(Slice, mixture->slice_count);
    for (int i = 0; i < mixture->slice_count; i++)
        adversary->slices[i] = (Slice){critic_pass_new(critic), {random_bits(random)}};
    return adversary;
}

static void measure_slice(void *state, int index, int thread)
{
    Adversary *adversary = state;
    Slice *slice = &adversary->slices[index];
    score_slice(state, adversary->mixture, index, thread);
    float norms[SLICE_POINTS];
    critic_gradient_norms(&adversary->critic, &slice->pass, norms);
    slice->weighted_norms =
        dot(norms, adversary->mixture->weights + index * SLICE_POINTS, SLICE_POINTS);
}

static void clip_slice(void *state, int index, int thread)
{
    Adversary *adversary = state;
    Slice *slice = &adversary->slices[index];
    Matrix gradient = matrix_rows(adversary->slice_gradients, index, 1);
    matrix_clear(gradient);
    add_clipped_gradients(&adversary->critic, &slice->pass, false, adversary->clip,
                          adversary->mixture->weights + index * SLICE_POINTS, gradient.values);
}

void adversary_step(Adversary *adversary, const Mixture *mixture)
{
    int count = adversary->critic.parameter_count;
    parallel_for(mixture->slice_count, measure_slice, adversary);
    double weighted_norms = 0;
    for (int i = 0; i < mixture->slice_count; i++)
        weighted_norms += adversary->slices[i].weighted_norms;
    adversary->clip = (float)(CLIP_RATIO * weighted_norms / mixture_total_weight(mixture));
    parallel_for(mixture->slice_count, clip_slice, adversary);

    measure_gradient(adversary->sgd, adversary->clip, adversary->gradient);
    add_scaled(adversary->gradient, adversary->expected_batch,
               sum_slices(mixture, adversary->slice_gradients), count);
    /* Adam does not see the gradient's scale, so dividing by the expected batch is left out. */
    adam_change(&adversary->adam, adversary->gradient, adversary->learning_rate);
    add_scaled(adversary->critic.parameters, 1, adversary->gradient, count);
}

/* Scores count from their mean, or the generator would gain by changing its total weight. */
static double combine(void *state, const Mixture *mixture)
{
    Adversary *adversary = state;
    double sum = 0;
    for (int i = 0; i < mixture->slice_count; i++)
        sum += dot(adversary->slices[i].pass.scores, mixture->weights + i * SLICE_POINTS,
                   SLICE_POINTS);
    adversary->mean_score = (float)(sum / mixture_total_weight(mixture));
    return -adversary->strength * adversary->mean_score;
}

static void backward(void *state, const Mixture *mixture, int index, int thread)
{
    Adversary *adversary = state;
    CriticPass *pass = &adversary->slices[index].pass;
    float features = (float)adversary->critic.layout.feature_count;
    float factors[SLICE_POINTS];
    for (int row = 0; row < SLICE_POINTS; row++) {
        int point = index * SLICE_POINTS + row;
        float excess = pass->scores[row] - adversary->mean_score;
        float odds = excess * excess / (DOUBT_PER_FEATURE * features);
        float pull = adversary->strength * odds * odds / (1 + odds * odds);
        factors[row] = -pull * mixture->weights[point];
        mixture->weight_gradients[point] -= pull * excess;
    }
    critic_scale_rows(&adversary->critic, pass, factors);
    critic_add_input_gradients(&adversary->critic, pass,
                               slice_of(mixture->pass.mode_gradients, index));
}

LossTerm adversary_loss(Adversary *adversary, float strength)
{
    adversary->strength = strength;
    return (LossTerm){adversary, score_slice, combine, backward};
}
