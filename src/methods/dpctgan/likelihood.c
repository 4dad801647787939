#include "methods/dpctgan/likelihood.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

/* Batches grow, since the noise of the last steps stays in the model. */
#define FIRST_BATCH_ROWS 256
#define LAST_BATCH_ROWS 3072

struct LikelihoodTerm {
    const PriorRows *prior;
    uint64_t place; /* among the rows, as a fraction that steps by the golden ratio */
    int *batch;     /* [row][known feature]: modes, numbered through all features */
    /* [row][point]: logarithms of the joint probability, and then the point's part in the row. */
    Matrix parts;
    Matrix mode_parts; /* [mode][point], as shares of all rows */
    float *point_parts;
    double total_weight;
};

LikelihoodTerm *likelihood_term_new(const Mixture *mixture, const PriorRows *prior)
{
    LikelihoodTerm term = {
        .prior = prior,
        .batch = allocate(LAST_BATCH_ROWS, prior->feature_count * sizeof(int)),
        .parts = per_point_matrix(mixture, LAST_BATCH_ROWS),
        .mode_parts = per_point_matrix(mixture, layout_width(mixture->generator.layout)),
        .point_parts = ALLOCATE(float, mixture->point_count),
    };
    return duplicate(&term, 1, sizeof term);
}

void likelihood_next_batch(LikelihoodTerm *term, const Mixture *mixture, double progress)
{
    const PriorRows *prior = term->prior;
    const int *starts = mixture->generator.layout.starts;
    term->parts.rows =
        FIRST_BATCH_ROWS + (int)((LAST_BATCH_ROWS - FIRST_BATCH_ROWS) * pow(progress, 2));
    for (int row = 0, *mode = term->batch; row < term->parts.rows; row++) {
        size_t drawn = scale_bits(term->place += GOLDEN_RATIO_BITS, prior->count);
        for (int i = 0; i < prior->feature_count; i++)
            *mode++ = starts[prior->features[i]] + prior->modes[prior->features[i]][drawn];
    }
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    const LikelihoodTerm *term = state;
    Matrix logarithms = slice_of(mixture->logarithms, slice);
    const int *mode = term->batch;
    for (int row = 0; row < term->parts.rows; row++) {
        float *sums = matrix_row(slice_of(term->parts, slice), row);
        memcpy(sums, mixture->log_weights + slice * SLICE_POINTS, SLICE_POINTS * sizeof *sums);
        for (int i = 0; i < term->prior->feature_count; i++)
            add_scaled(sums, 1, matrix_row(logarithms, *mode++), SLICE_POINTS);
    }
}

/* Turns logarithms into parts that sum to `total`, and returns the logarithm of their sum. */
VECTORISED static double normalise(float *values, int count, float total)
{
    float most = -INFINITY, sum = 0;
#pragma omp simd reduction(max : most)
    for (int i = 0; i < count; i++)
        most = values[i] > most ? values[i] : most;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++) {
        /* The limit keeps the parts from becoming subnormal, and slow. */
        values[i] = fast_exp(values[i] - most < -40 ? -40 : values[i] - most);
        sum += values[i];
    }
    scale_vector(values, total / sum, count);
    return most + logf(sum);
}

static double combine(void *state, const Mixture *mixture)
{
    LikelihoodTerm *term = state;
    term->total_weight = mixture_total_weight(mixture);
    double mean = 0;
    for (int row = 0; row < term->parts.rows; row++)
        mean += normalise(matrix_row(term->parts, row), mixture->point_count,
                          1 / (float)term->parts.rows) /
                term->parts.rows;
    return term->prior->worth * (log(term->total_weight) - mean);
}

VECTORISED static void subtract_ratios(float *restrict gradients, float scale, const float *parts,
                                       const float *probabilities)
{
    for (int point = 0; point < SLICE_POINTS; point++)
        gradients[point] -= scale * parts[point] / (probabilities[point] + 1e-20F);
}

static void backward(void *state, const Mixture *mixture, int slice)
{
    const LikelihoodTerm *term = state;
    Matrix mode_parts = slice_of(term->mode_parts, slice);
    float *point_parts = term->point_parts + slice * SLICE_POINTS, rows = (float)term->prior->worth;
    memset(point_parts, 0, SLICE_POINTS * sizeof *point_parts);
    matrix_clear(mode_parts);
    const int *drawn = term->batch;
    for (int row = 0; row < term->parts.rows; row++) {
        const float *parts = matrix_row(slice_of(term->parts, slice), row);
        add_scaled(point_parts, 1, parts, SLICE_POINTS);
        for (int i = 0; i < term->prior->feature_count; i++)
            add_scaled(matrix_row(mode_parts, *drawn++), 1, parts, SLICE_POINTS);
    }
    for (int mode = 0; mode < mode_parts.rows; mode++)
        subtract_ratios(matrix_row(slice_of(mixture->pass.mode_gradients, slice), mode), rows,
                        matrix_row(mode_parts, mode),
                        matrix_row(slice_of(mixture->pass.probabilities, slice), mode));
    float *weight_gradients = mixture->weight_gradients + slice * SLICE_POINTS;
    subtract_ratios(weight_gradients, rows, point_parts, mixture->weights + slice * SLICE_POINTS);
    for (int point = 0; point < SLICE_POINTS; point++)
        weight_gradients[point] += rows / (float)term->total_weight;
}

LossTerm likelihood_loss(LikelihoodTerm *term)
{
    return (LossTerm){term, forward, combine, backward};
}
