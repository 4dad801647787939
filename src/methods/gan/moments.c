#include "methods/gan/moments.h"

#include "base/common.h"
#include "methods/marginals/embedding.h"
#include "nn/vectors.h"

/* Generated rows on which the effect of clipping is estimated. */
#define TRIAL_ROWS 8192
/* Most real dependence lies between first contrasts, and most of the others' is noise. */
#define FIRST_CONTRAST_TRUST 1.3
#define OTHER_CONTRAST_TRUST 0.5

struct MomentsTerm {
    Embedding embedding;
    double rows, precision, misfit;
    double *measured, *targets;          /* before and after clipping is undone */
    double *trusts;                      /* [dimension] */
    Matrix vectors, weighted, gradients; /* [dimension][point] */
    Matrix slice_moments, moment_gradients;
};

MomentsTerm *moments_term_new(const Mixture *mixture, const Training *training, double cost)
{
    double noise = curator_noise(training->curator, cost);
    Embedding embedding = embed_features(training, noise);
    int width = layout_width(embedding.blocks);
    double *measured = measure_moments(training->curator, &embedding, cost);
    MomentsTerm *term = ALLOCATE(MomentsTerm, 1);
    *term = (MomentsTerm){
        .embedding = embedding,
        .rows = training->rows,
        .precision = 1 / ((noise * noise + 1) * embedding.clip * embedding.clip),
        .measured = measured,
        .targets = duplicate(measured, width, width * sizeof *measured),
        .trusts = ALLOCATE(double, width),
        .vectors = per_point_matrix(mixture, width),
        .weighted = per_point_matrix(mixture, width),
        .gradients = per_point_matrix(mixture, width),
        .slice_moments = matrix_new(mixture->slice_count, width * width),
        .moment_gradients = matrix_new(width, width),
    };
    const int *starts = embedding.blocks.starts;
    for (int feature = 0; feature < training->feature_count; feature++)
        for (int i = starts[feature]; i < starts[feature + 1]; i++)
            term->trusts[i] = i == starts[feature] ? FIRST_CONTRAST_TRUST : OTHER_CONTRAST_TRUST;
    return term;
}

void moments_undo_clipping(MomentsTerm *term, const Mixture *mixture, Random *random)
{
    uint8_t **modes = mixture_draw_rows(mixture, TRIAL_ROWS, random);
    Embedding unclipped = term->embedding;
    unclipped.clip = INFINITY;
    double *whole = sum_moments(&unclipped, modes, TRIAL_ROWS);
    double *clipped = sum_moments(&term->embedding, modes, TRIAL_ROWS);
    for (int i = 0; i < term->slice_moments.columns; i++)
        term->targets[i] = term->measured[i] + (whole[i] - clipped[i]) * term->rows / TRIAL_ROWS;
    deallocate(whole);
    deallocate(clipped);
}

static Matrix block_of(const MomentsTerm *term, Matrix per_dimension, int feature)
{
    Layout blocks = term->embedding.blocks;
    return matrix_rows(per_dimension, blocks.starts[feature], layout_modes(blocks, feature));
}

static Matrix feature_scores(const MomentsTerm *term, const Mixture *mixture, int feature)
{
    int width = layout_modes(term->embedding.blocks, feature);
    return (Matrix){term->embedding.scores[feature], mixture->domains[feature].mode_count, width,
                    GREATER(width, 1)};
}

static void forward(void *state, const Mixture *mixture, int slice, int thread)
{
    MomentsTerm *term = state;
    Matrix vectors = slice_of(term->vectors, slice);
    Matrix weighted = slice_of(term->weighted, slice);
    Matrix probabilities = slice_of(mixture->pass.probabilities, slice);
    for (int feature = 0; feature < term->embedding.blocks.feature_count; feature++)
        multiply(block_of(term, vectors, feature), 1,
                 transposed(feature_scores(term, mixture, feature)),
                 feature_of(mixture, probabilities, feature), 0);
    for (int row = 0; row < vectors.rows; row++)
        set_product(matrix_row(weighted, row), matrix_row(vectors, row),
                    mixture->weights + slice * SLICE_POINTS, SLICE_POINTS);
    Matrix moments = {matrix_row(term->slice_moments, slice), vectors.rows, vectors.rows,
                      vectors.rows};
    multiply(moments, (float)term->rows, weighted, transposed(vectors), 0);
}

static double combine(void *state, const Mixture *mixture)
{
    MomentsTerm *term = state;
    Layout blocks = term->embedding.blocks;
    int width = layout_width(blocks);
    const float *moments = sum_slices(mixture, term->slice_moments);
    double loss = 0;
    double squares = 0;
    int count = 0;
    for (int feature = 0; feature < blocks.feature_count; feature++) {
        for (int i = blocks.starts[feature]; i < blocks.starts[feature + 1]; i++) {
            for (int j = blocks.starts[feature + 1]; j < width; j++, count++) {
                double error = moments[i * width + j] - term->targets[i * width + j];
                double slope = term->precision * term->trusts[i] * term->trusts[j] * error;
                loss += slope * error / 2;
                squares += error * error;
                matrix_row(term->moment_gradients, i)[j] =
                    matrix_row(term->moment_gradients, j)[i] = (float)(slope * term->rows);
            }
        }
    }
    term->misfit = term->precision * squares / GREATER(count, 1);
    return loss;
}

static void backward(void *state, const Mixture *mixture, int slice, int thread)
{
    MomentsTerm *term = state;
    Matrix vectors = slice_of(term->vectors, slice);
    Matrix pulls = slice_of(term->weighted, slice);
    Matrix gradients = slice_of(term->gradients, slice);
    multiply(pulls, 1, term->moment_gradients, vectors, 0);
    float weight_gradients[SLICE_POINTS] = {0};
    for (int row = 0; row < vectors.rows; row++) {
        add_product(weight_gradients, matrix_row(pulls, row), matrix_row(vectors, row),
                    SLICE_POINTS);
        set_product(matrix_row(gradients, row), matrix_row(pulls, row),
                    mixture->weights + slice * SLICE_POINTS, SLICE_POINTS);
    }
    add_scaled(mixture->weight_gradients + slice * SLICE_POINTS, 0.5F, weight_gradients,
               SLICE_POINTS);
    Matrix mode_gradients = slice_of(mixture->pass.mode_gradients, slice);
    for (int feature = 0; feature < term->embedding.blocks.feature_count; feature++)
        if (layout_modes(term->embedding.blocks, feature) > 0)
            multiply(feature_of(mixture, mode_gradients, feature), 1,
                     feature_scores(term, mixture, feature), block_of(term, gradients, feature), 1);
}

double moments_misfit(const MomentsTerm *term)
{
    return term->misfit;
}

LossTerm moments_loss(MomentsTerm *term)
{
    return (LossTerm){term, forward, combine, backward};
}
