#include "methods/dpctgan/private_critic.h"

#include "base/common.h"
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
/* Its pull on the generator where it is sure, per row, over the features. */
#define STRENGTH 32.0
/* A step weighs the real rows against a row from each point of so many slices, in turn. */
#define SLICES_PER_STEP 2
/* Until some point's score comes this near to being heeded, the generator is spared the work. */
#define LEAST_ODDS 0.2F

struct PrivateCritic {
    Critic critic;
    Adam adam;
    Sgd *sgd;
    CriticPass *passes; /* [slice] */
    Random *randoms;    /* [slice] */
    float *real_gradient, *generated_gradient;
    float expected_batch, learning_rate;
    float strength, mean_score;
    int next_slice;
    bool is_heeded;
};

static void score_slice(const PrivateCritic *self, const Mixture *mixture, int slice)
{
    CriticPass *pass = &self->passes[slice];
    pass->row_count = SLICE_POINTS;
    mixture_draw_points(mixture, slice * SLICE_POINTS, SLICE_POINTS, &self->randoms[slice],
                        pass->modes);
    critic_evaluate(&self->critic, pass);
}

PrivateCritic *private_critic_new(const Mixture *mixture, const Training *training, Random *random)
{
    PrivateCritic *self = ALLOCATE(PrivateCritic, 1);
    Critic *critic = &self->critic;
    Layout layout = mixture->generator.layout;
    LayerWidths layers = affordable_layers(training->settings->critic_layers,
                                           (LayerWidths){1, {LAYER_WIDTH}}, layout_width(layout));
    *critic = (Critic){layout, mixture->shares, layers.count};
    memcpy(critic->widths, layers.widths, sizeof layers.widths);
    critic_initialise(critic, random);
    self->adam = adam_new(critic->parameter_count, MOMENTUM_DECAY, VARIANCE_DECAY);
    self->sgd = sgd_open(training->curator, critic_on_real_rows(critic));
    self->real_gradient = ALLOCATE(float, critic->parameter_count);
    self->generated_gradient = ALLOCATE(float, critic->parameter_count);
    self->expected_batch =
        training->plan.sgd_sampling_rate * training->rows * real_row_weight(training->curator);
    double signal = self->expected_batch * sqrt(training->plan.sgd_steps) /
                    curator_noise_multiplier(training->curator);
    self->learning_rate = (float)(LEARNING_RATE / sqrt(training->feature_count) *
                                  pow(fmin(1, signal / FULL_SIGNAL), 2));
    self->strength = (float)(STRENGTH * training->units / training->feature_count);
    self->passes = ALLOCATE(CriticPass, mixture->slice_count);
    self->randoms = ALLOCATE(Random, mixture->slice_count);
    for (int slice = 0; slice < mixture->slice_count; slice++) {
        self->passes[slice] = critic_pass_new(critic);
        self->randoms[slice] = (Random){random_bits(random)};
    }
    return self;
}

/* How far a score stands out from what noise in the critic's weights would give. */
static float score_odds(const PrivateCritic *self, float excess)
{
    return excess * excess / (DOUBT_PER_FEATURE * (float)self->critic.layout.feature_count);
}

static bool has_telling_score(const PrivateCritic *self, const CriticPass *pass)
{
    float mean = 0, squares = 0;
    for (int row = 0; row < SLICE_POINTS; row++)
        mean += pass->scores[row] / SLICE_POINTS;
    for (int row = 0; row < SLICE_POINTS; row++)
        squares += score_odds(self, pass->scores[row] - mean) / SLICE_POINTS;
    return squares > LEAST_ODDS;
}

void private_critic_step(PrivateCritic *self, const Mixture *mixture)
{
    int slices[SLICES_PER_STEP], slice_count = LESSER(mixture->slice_count, SLICES_PER_STEP);
    float norms[SLICE_POINTS], weighted_norms = 0, weight = 0;
    for (int i = 0; i < slice_count; i++) {
        int slice = slices[i] = self->next_slice++ % mixture->slice_count;
        const float *weights = mixture->weights + slice * SLICE_POINTS;
        score_slice(self, mixture, slice);
        critic_gradient_norms(&self->critic, &self->passes[slice], norms);
        weighted_norms += dot(norms, weights, SLICE_POINTS);
        for (int row = 0; row < SLICE_POINTS; row++)
            weight += weights[row];
        self->is_heeded |= has_telling_score(self, &self->passes[slice]);
    }
    float clip = (float)CLIP_RATIO * weighted_norms / weight;

    int count = self->critic.parameter_count;
    memset(self->generated_gradient, 0, count * sizeof(float));
    for (int i = 0; i < slice_count; i++)
        add_clipped_gradients(&self->critic, &self->passes[slices[i]], false, clip,
                              mixture->weights + slices[i] * SLICE_POINTS,
                              self->generated_gradient);
    measure_gradient(self->sgd, clip, self->real_gradient);
    add_scaled(self->real_gradient, self->expected_batch / weight, self->generated_gradient, count);
    /* Adam does not see the gradient's scale, so dividing by the expected batch is left out. */
    adam_step(&self->adam, self->critic.parameters, self->real_gradient, self->learning_rate);
}

void private_critic_attention(const PrivateCritic *self, float *attention)
{
    const Critic *critic = &self->critic;
    Matrix weights = critic_layer(critic, critic->parameters, 0).weights;
    for (int feature = 0; feature < critic->layout.feature_count; feature++) {
        int first = critic->layout.starts[feature], end = critic->layout.starts[feature + 1];
        float variance = 0;
        for (int unit = 0; unit < weights.columns; unit++) {
            float mean = 0;
            for (int mode = first; mode < end; mode++)
                mean += critic->centre[mode] * matrix_row(weights, mode)[unit];
            for (int mode = first; mode < end; mode++)
                variance += critic->centre[mode] * powf(matrix_row(weights, mode)[unit] - mean, 2);
        }
        attention[feature] = variance * variance + 1e-20F;
    }
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    const PrivateCritic *self = state;
    if (self->is_heeded)
        score_slice(self, mixture, slice);
}

/* Scores count from their mean, or the generator would gain by changing its total weight. */
static double combine(void *state, const Mixture *mixture)
{
    PrivateCritic *self = state;
    double sum = 0;
    for (int i = 0; self->is_heeded && i < mixture->slice_count; i++)
        sum += dot(self->passes[i].scores, mixture->weights + i * SLICE_POINTS, SLICE_POINTS);
    self->mean_score = (float)(sum / mixture_total_weight(mixture));
    return -self->strength * self->mean_score;
}

static void backward(void *state, const Mixture *mixture, int slice)
{
    PrivateCritic *self = state;
    if (!self->is_heeded)
        return;
    CriticPass *pass = &self->passes[slice];
    float factors[SLICE_POINTS];
    for (int row = 0, point = slice * SLICE_POINTS; row < SLICE_POINTS; row++, point++) {
        float excess = pass->scores[row] - self->mean_score, odds = score_odds(self, excess);
        float pull = self->strength * odds * odds / (1 + odds * odds);
        factors[row] = -pull * mixture->weights[point];
        mixture->weight_gradients[point] -= pull * excess;
    }
    critic_scale_rows(&self->critic, pass, factors);
    critic_add_input_gradients(&self->critic, pass, slice_of(mixture->pass.mode_gradients, slice));
}

LossTerm private_critic_loss(PrivateCritic *critic)
{
    return (LossTerm){critic, forward, combine, backward};
}
