#include "methods/gan/shares.h"

#include "base/common.h"
#include "base/simd.h"

/* A feature of more modes has more ways to follow the noise, so its information costs more. */
#define PRICE_GROWTH 0.5

typedef struct SharesTerm {
    const SharesTarget *target;
    float *price_factors;        /* [mode] */
    Matrix masses, negentropies; /* [lane][mode] */
    float *mass_gradients;
} SharesTerm;

VECTORISED static void forward(void *state, const Mixture *mixture, int slice)
{
    SharesTerm *term = state;
    const float *weights = mixture->weights + slice * SLICE_POINTS;
    float *masses = matrix_row(term->masses, lane_of(slice));
    float *negentropies = matrix_row(term->negentropies, lane_of(slice));
    for (int mode = 0; mode < term->masses.columns; mode++) {
        const float *probability = matrix_row(slice_of(mixture->pass.probabilities, slice), mode);
        const float *logarithm = matrix_row(slice_of(mixture->logarithms, slice), mode);
        float mass = 0;
        float negentropy = 0;
#pragma omp simd reduction(+ : mass, negentropy)
        for (int point = 0; point < SLICE_POINTS; point++) {
            mass += weights[point] * probability[point];
            negentropy += weights[point] * probability[point] * logarithm[point];
        }
        masses[mode] = lane_keep(slice) * masses[mode] + mass;
        negentropies[mode] = lane_keep(slice) * negentropies[mode] + negentropy;
    }
}

static double combine(void *state, const Mixture *mixture)
{
    SharesTerm *term = state;
    const SharesTarget *target = term->target;
    double total = mixture_total_weight(mixture);
    const float *masses = sum_lanes(term->masses);
    const float *negentropies = sum_lanes(term->negentropies);
    double loss = 0;
    for (int mode = 0; mode < term->masses.columns; mode++) {
        double error = target->rows * masses[mode] - target->counts[mode];
        double slope = error / target->variances[mode], log_share = log(masses[mode] / total);
        double price = target->information_price * term->price_factors[mode];
        loss += slope * error / 2 + price * (negentropies[mode] - masses[mode] * log_share);
        term->mass_gradients[mode] = (float)(slope * target->rows - price * log_share);
    }
    return loss;
}

VECTORISED static void backward(void *state, const Mixture *mixture, int slice)
{
    const SharesTerm *term = state;
    Matrix probabilities = slice_of(mixture->pass.probabilities, slice);
    const float *weights = mixture->weights + slice * SLICE_POINTS;
    float *weight_gradients = mixture->weight_gradients + slice * SLICE_POINTS;
    for (int mode = 0; mode < probabilities.rows; mode++) {
        const float *probability = matrix_row(probabilities, mode);
        const float *logarithm = matrix_row(slice_of(mixture->logarithms, slice), mode);
        float *gradient = matrix_row(slice_of(mixture->pass.mode_gradients, slice), mode);
        float mass_gradient = term->mass_gradients[mode];
        float price = (float)term->target->information_price * term->price_factors[mode];
#pragma omp simd
        for (int point = 0; point < SLICE_POINTS; point++) {
            float slope = mass_gradient + price * logarithm[point];
            gradient[point] += weights[point] * slope;
            weight_gradients[point] += probability[point] * slope;
        }
    }
}

SharesTarget *shares_target_new(const Mixture *mixture, double rows)
{
    int width = layout_width(mixture->generator.layout);
    SharesTarget target = {rows, ALLOCATE(float, width), ALLOCATE(float, width)};
    return duplicate(&target, 1, sizeof target);
}

LossTerm shares_loss(const Mixture *mixture, const SharesTarget *target)
{
    Layout layout = mixture->generator.layout;
    int width = layout_width(layout);
    SharesTerm *term = ALLOCATE(SharesTerm, 1);
    *term = (SharesTerm){target, ALLOCATE(float, width), matrix_new(mixture->lane_count, width),
                         matrix_new(mixture->lane_count, width), ALLOCATE(float, width)};
    for (int feature = 0; feature < layout.feature_count; feature++)
        for (int mode = layout.starts[feature]; mode < layout.starts[feature + 1]; mode++)
            term->price_factors[mode] =
                (float)pow(layout_modes(layout, feature) / 8., PRICE_GROWTH);
    return (LossTerm){term, forward, combine, backward};
}
