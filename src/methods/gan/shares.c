#include "methods/gan/shares.h"

#include "base/common.h"
#include "base/simd.h"

/* A feature of more modes has more ways to follow the noise, so its information costs more. */
#define PRICE_GROWTH 0.5

typedef struct SharesTerm {
    double rows;
    float *counts, *precisions, *prices; /* [mode] */
    Matrix logarithms;                   /* [mode][point], of the probabilities */
    Matrix slice_masses;                 /* [slice][mode] */
    Matrix slice_negentropies;
    float *mass_gradients;
} SharesTerm;

VECTORISED static void forward(void *state, const Mixture *mixture, int slice, int thread)
{
    SharesTerm *term = state;
    Matrix probabilities = slice_of(mixture->pass.probabilities, slice);
    const float *weights = mixture->weights + slice * SLICE_POINTS;
    for (int mode = 0; mode < probabilities.rows; mode++) {
        const float *probability = matrix_row(probabilities, mode);
        float *logarithm = matrix_row(slice_of(term->logarithms, slice), mode);
        float mass = 0;
        float negentropy = 0;
#pragma omp simd reduction(+ : mass, negentropy)
        for (int point = 0; point < SLICE_POINTS; point++) {
            logarithm[point] = fast_log(probability[point]);
            mass += weights[point] * probability[point];
            negentropy += weights[point] * probability[point] * logarithm[point];
        }
        matrix_row(term->slice_masses, slice)[mode] = mass;
        matrix_row(term->slice_negentropies, slice)[mode] = negentropy;
    }
}

static double combine(void *state, const Mixture *mixture)
{
    SharesTerm *term = state;
    double total = mixture_total_weight(mixture);
    const float *masses = sum_slices(mixture, term->slice_masses);
    const float *negentropies = sum_slices(mixture, term->slice_negentropies);
    double loss = 0;
    for (int mode = 0; mode < term->slice_masses.columns; mode++) {
        double error = term->rows * masses[mode] - term->counts[mode];
        double log_share = log(masses[mode] / total);
        loss += term->precisions[mode] * error * error / 2 +
                term->prices[mode] * (negentropies[mode] - masses[mode] * log_share);
        term->mass_gradients[mode] =
            (float)(term->precisions[mode] * error * term->rows - term->prices[mode] * log_share);
    }
    return loss;
}

VECTORISED static void backward(void *state, const Mixture *mixture, int slice, int thread)
{
    const SharesTerm *term = state;
    Matrix probabilities = slice_of(mixture->pass.probabilities, slice);
    const float *weights = mixture->weights + slice * SLICE_POINTS;
    float *weight_gradients = mixture->weight_gradients + slice * SLICE_POINTS;
    for (int mode = 0; mode < probabilities.rows; mode++) {
        const float *probability = matrix_row(probabilities, mode);
        const float *logarithm = matrix_row(slice_of(term->logarithms, slice), mode);
        float *gradient = matrix_row(slice_of(mixture->pass.mode_gradients, slice), mode);
        float mass_gradient = term->mass_gradients[mode];
        float price = term->prices[mode];
#pragma omp simd
        for (int point = 0; point < SLICE_POINTS; point++) {
            float slope = mass_gradient + price * logarithm[point];
            gradient[point] += weights[point] * slope;
            weight_gradients[point] += probability[point] * slope;
        }
    }
}

LossTerm shares_loss(const Mixture *mixture, double rows, double information_price)
{
    Layout layout = mixture->generator.layout;
    int width = layout_width(layout);
    SharesTerm *term = ALLOCATE(SharesTerm, 1);
    *term = (SharesTerm){
        .rows = rows,
        .counts = ALLOCATE(float, width),
        .precisions = ALLOCATE(float, width),
        .prices = ALLOCATE(float, width),
        .logarithms = per_point_matrix(mixture, width),
        .slice_masses = matrix_new(mixture->slice_count, width),
        .slice_negentropies = matrix_new(mixture->slice_count, width),
        .mass_gradients = ALLOCATE(float, width),
    };
    for (int feature = 0, index = 0; feature < layout.feature_count; feature++) {
        const Domain *domain = &mixture->domains[feature];
        for (int mode = 0; mode < domain->mode_count; mode++, index++) {
            term->counts[index] = (float)domain->modes[mode].count;
            term->precisions[index] = (float)(1 / (domain->modes[mode].variance + 1));
            term->prices[index] =
                (float)(information_price * pow(domain->mode_count / 8., PRICE_GROWTH));
        }
    }
    return (LossTerm){term, forward, combine, backward};
}
