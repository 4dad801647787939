#include "methods/baselines/distance.h"

#include "base/common.h"
#include "nn/vectors.h"

/* In nats. A nearly constant feature would otherwise be all that counts. */
#define LEAST_ENTROPY 0.1
/* Keeps the root's slope finite at a distance of zero. */
#define SOFTENING 0.01F

typedef struct DistanceTerm {
    float lambda;
    float *squared_weights; /* [feature] */
    Matrix gaps;            /* [mode][point]: the weighted squared gap from the point's real row */
    float distances[SLICE_POINTS];
} DistanceTerm;

/* Ordered modes are spread over a range of 1. Any other difference counts as that whole range. */
static float squared_gap(int mode, int other, int ordered_count)
{
    float gap = (float)(mode - other) / (float)GREATER(ordered_count - 1, 1);
    return GREATER(mode, other) < ordered_count ? gap * gap : (float)(mode != other);
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    DistanceTerm *term = state;
    Layout layout = mixture->generator.layout;
    memset(term->distances, 0, sizeof term->distances);
    for (int feature = 0; feature < layout.feature_count; feature++) {
        int first = layout.starts[feature], ordered = mixture->domains[feature].ordered_count;
        const int *given = mixture->pass.conditions + feature;
        for (int mode = first; mode < layout.starts[feature + 1]; mode++) {
            float *gaps = matrix_row(term->gaps, mode);
            for (int point = 0; point < SLICE_POINTS; point++)
                gaps[point] =
                    term->squared_weights[feature] *
                    squared_gap(mode - first, given[point * layout.feature_count] - first, ordered);
            add_product(term->distances, gaps, matrix_row(mixture->pass.probabilities, mode),
                        SLICE_POINTS);
        }
    }
    for (int point = 0; point < SLICE_POINTS; point++)
        term->distances[point] = sqrtf(term->distances[point] + SOFTENING);
}

static double combine(void *state, const Mixture *mixture)
{
    const DistanceTerm *term = state;
    double sum = 0;
    for (int point = 0; point < SLICE_POINTS; point++)
        sum += term->distances[point];
    return -term->lambda * sum / SLICE_POINTS;
}

static void backward(void *state, const Mixture *mixture, int slice)
{
    const DistanceTerm *term = state;
    float slopes[SLICE_POINTS];
    for (int point = 0; point < SLICE_POINTS; point++)
        slopes[point] = -term->lambda / (2 * SLICE_POINTS * term->distances[point]);
    for (int mode = 0; mode < term->gaps.rows; mode++)
        add_product(matrix_row(mixture->pass.mode_gradients, mode), slopes,
                    matrix_row(term->gaps, mode), SLICE_POINTS);
}

LossTerm distance_loss(const Mixture *mixture, double lambda)
{
    Layout layout = mixture->generator.layout;
    DistanceTerm *term = ALLOCATE(DistanceTerm, 1);
    *term = (DistanceTerm){(float)lambda, ALLOCATE(float, layout.feature_count),
                           matrix_new(layout_width(layout), SLICE_POINTS)};
    float total = 0;
    for (int feature = 0; feature < layout.feature_count; feature++) {
        double entropy = 0;
        for (int mode = layout.starts[feature]; mode < layout.starts[feature + 1]; mode++)
            entropy -= mixture->shares[mode] * logf(mixture->shares[mode]);
        total += term->squared_weights[feature] = (float)pow(fmax(entropy, LEAST_ENTROPY), -2);
    }
    /* Otherwise lambda would do less on a table of finer modes. */
    scale_vector(term->squared_weights, (float)layout.feature_count / total, layout.feature_count);
    return (LossTerm){term, forward, combine, backward};
}
