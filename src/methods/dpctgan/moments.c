#include "methods/dpctgan/moments.h"

#include "base/common.h"
#include "marginals/prior.h"
#include "methods/dpctgan/embedding.h"
#include "nn/vectors.h"

/* Generated rows on which the effect of clipping is estimated. */
#define TRIAL_ROWS 4096
/* Most real dependence lies between first contrasts, and most of the others' is noise. */
#define FIRST_CONTRAST_TRUST 1.3
#define OTHER_CONTRAST_TRUST 0.5

struct MomentsTerm {
    Embedding embedding;
    Codes codes; /* its scores */
    double rows, precision;
    double *measured, *targets;          /* before and after clipping is undone */
    double *trusts;                      /* [dimension] */
    Matrix vectors, weighted, gradients; /* [dimension][point] */
    Matrix lane_moments, moment_gradients;
};

/* Returns the share of the noise's variance that is left. */
static double pool_with_prior(const Embedding *embedding, const MarginalLog *log, double *measured,
                              double variance)
{
    const PriorRows *prior = log->prior;
    if (!prior)
        return 1;
    uint8_t **modes = duplicate(prior->modes, log->feature_count, sizeof *modes);
    uint8_t *unknown = allocate(prior->count, 1);
    for (int feature = 0; feature < log->feature_count; feature++)
        modes[feature] = modes[feature] ?: unknown;
    double *expected = sum_moments(embedding, modes, prior->count);
    const int *starts = embedding->blocks.starts;
    int width = layout_width(embedding->blocks), count = 0;
    int *entries = ALLOCATE(int, (size_t)width *width);
    double *errors = ALLOCATE(double, (size_t)width *width);
    for (const int *b = prior->features; b < prior->features + prior->feature_count; b++)
        for (const int *a = prior->features; a < b; a++)
            for (int i = starts[*a]; i < starts[*a + 1]; i++)
                for (int j = starts[*b]; j < starts[*b + 1]; j++)
                    entries[count++] = i * width + j;
    for (int i = 0; i < count; i++) {
        expected[entries[i]] *= log->rows / prior->count;
        errors[i] = measured[entries[i]] - expected[entries[i]];
    }
    double kept = shrink_errors(errors, count, variance);
    for (int i = 0; i < count; i++)
        measured[entries[i]] = expected[entries[i]] + errors[i];
    deallocate(entries);
    deallocate(errors);
    return kept;
}

MomentsTerm *moments_term_new(const Mixture *mixture, const Training *training, double cost)
{
    double noise = curator_noise(training->curator, cost);
    Embedding embedding = embed_features(training, noise);
    int width = layout_width(embedding.blocks);
    double *measured = measure_moments(training->curator, &embedding, cost);
    noise *=
        sqrt(pool_with_prior(&embedding, training->log, measured, pow(noise * embedding.clip, 2)));
    MomentsTerm *term = ALLOCATE(MomentsTerm, 1);
    *term = (MomentsTerm){
        .embedding = embedding,
        .codes = {embedding.blocks, ALLOCATE(Matrix, training->feature_count)},
        .rows = training->rows,
        .precision = 1 / ((noise * noise + 1) * embedding.clip * embedding.clip),
        .measured = measured,
        .targets = duplicate(measured, width, width * sizeof *measured),
        .trusts = ALLOCATE(double, width),
        .vectors = per_point_matrix(mixture, width),
        .weighted = per_point_matrix(mixture, width),
        .gradients = per_point_matrix(mixture, width),
        .lane_moments = matrix_new(mixture->lane_count, width * width),
        .moment_gradients = matrix_new(width, width),
    };
    const int *starts = embedding.blocks.starts;
    for (int feature = 0; feature < training->feature_count; feature++) {
        int contrasts = layout_modes(embedding.blocks, feature);
        term->codes.tables[feature] = (Matrix){
            embedding.scores[feature], training->domains[feature].mode_count, contrasts, contrasts};
        for (int i = starts[feature]; i < starts[feature + 1]; i++)
            term->trusts[i] = i == starts[feature] ? FIRST_CONTRAST_TRUST : OTHER_CONTRAST_TRUST;
    }
    return term;
}

void moments_undo_clipping(MomentsTerm *term, const Mixture *mixture, Random *random)
{
    uint8_t **modes = mixture_draw_rows(mixture, TRIAL_ROWS, random);
    Embedding unclipped = term->embedding;
    unclipped.clip = INFINITY;
    double *whole = sum_moments(&unclipped, modes, TRIAL_ROWS);
    double *clipped = sum_moments(&term->embedding, modes, TRIAL_ROWS);
    for (int i = 0; i < term->lane_moments.columns; i++)
        term->targets[i] = term->measured[i] + (whole[i] - clipped[i]) * term->rows / TRIAL_ROWS;
    deallocate(modes[0]);
    deallocate(modes);
    deallocate(whole);
    deallocate(clipped);
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    MomentsTerm *term = state;
    Matrix vectors = slice_of(term->vectors, slice);
    Matrix weighted = slice_of(term->weighted, slice);
    modes_to_codes(&term->codes, slice_of(mixture->pass.probabilities, slice), vectors);
    for (int row = 0; row < vectors.rows; row++)
        set_product(matrix_row(weighted, row), matrix_row(vectors, row),
                    mixture->weights + slice * SLICE_POINTS, SLICE_POINTS);
    Matrix moments = {matrix_row(term->lane_moments, lane_of(slice)), vectors.rows, vectors.rows,
                      vectors.rows};
    multiply(moments, (float)term->rows, weighted, transposed(vectors), lane_keep(slice));
}

static double combine(void *state, const Mixture *mixture)
{
    MomentsTerm *term = state;
    Layout blocks = term->embedding.blocks;
    int width = layout_width(blocks);
    const float *moments = sum_lanes(term->lane_moments);
    double loss = 0;
    for (int feature = 0; feature < blocks.feature_count; feature++) {
        for (int i = blocks.starts[feature]; i < blocks.starts[feature + 1]; i++) {
            for (int j = blocks.starts[feature + 1]; j < width; j++) {
                double error = moments[i * width + j] - term->targets[i * width + j];
                double slope = term->precision * term->trusts[i] * term->trusts[j] * error;
                loss += slope * error / 2;
                matrix_row(term->moment_gradients, i)[j] =
                    matrix_row(term->moment_gradients, j)[i] = (float)(slope * term->rows);
            }
        }
    }
    return loss;
}

static void backward(void *state, const Mixture *mixture, int slice)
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
    codes_to_modes(&term->codes, gradients, slice_of(mixture->pass.mode_gradients, slice));
}

static double first_variance(const MomentsTerm *term, const Mixture *mixture, int feature)
{
    Matrix scores = term->codes.tables[feature];
    const float *shares = mixture->shares + mixture->generator.layout.starts[feature];
    double variance = 0;
    for (int mode = 0; mode < scores.rows && scores.columns > 0; mode++)
        variance += shares[mode] * pow(*matrix_row(scores, mode), 2);
    return variance;
}

double moments_strength(const MomentsTerm *term, const Mixture *mixture, double usual)
{
    Layout blocks = term->embedding.blocks;
    double *variances = ALLOCATE(double, blocks.feature_count);
    double noise = 1 / term->precision, excess = 0, greatest = 0, pairs = 0;
    for (int a = 0; a < blocks.feature_count; a++) {
        variances[a] = first_variance(term, mixture, a);
        for (int b = 0; b < a; b++) {
            if (variances[a] * variances[b] == 0)
                continue;
            int entry = blocks.starts[b] * layout_width(blocks) + blocks.starts[a];
            excess += pow(term->measured[entry], 2) - noise;
            greatest += pow(term->rows, 2) * variances[a] * variances[b];
            pairs++;
        }
    }
    deallocate(variances);
    /* The noisier the estimate, the nearer it stays to the usual value. */
    double doubt = 2 * pairs * noise * noise, signal = pow(usual * greatest, 2);
    return pairs > 0 ? (signal * excess / greatest + doubt * usual) / (signal + doubt) : usual;
}

LossTerm moments_loss(MomentsTerm *term)
{
    return (LossTerm){term, forward, combine, backward};
}
