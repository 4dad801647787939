#include "methods/dpctgan/dependence.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

/* The points of a slice that draw a new row in one step. Each costs a pass over all points. */
#define TURN_POINTS 64
/* No point's likelihood falls further below the largest, so that products stay normal floats. */
#define LIKELIHOOD_RANGE 40.F

typedef struct Scratch {
    uint8_t *modes;             /* [row][feature] */
    Matrix likelihoods, others; /* [row][point]: of the whole row, and of all but one feature */
} Scratch;

typedef struct DependenceTerm {
    const float *price;
    float *log_shares; /* [mode] */
    Matrix inverses;   /* [mode][point], of the probabilities */
    /*
     * A row's score is its log-probability less that under independence. `scores` is of each
     * point's last row; `variants` is of that row with one mode changed, up to a constant.
     */
    float *scores;
    Matrix variants;
    float mean_score, total_weight;
    int turn;
    Random *randoms; /* [slice] */
    Scratch scratch[MAX_LANES];
} DependenceTerm;

VECTORISED static void forward(void *state, const Mixture *mixture, int slice)
{
    DependenceTerm *term = state;
    Matrix probabilities = slice_of(mixture->pass.probabilities, slice);
    for (int mode = 0; mode < probabilities.rows; mode++) {
        const float *restrict probability = matrix_row(probabilities, mode);
        float *restrict inverse = matrix_row(slice_of(term->inverses, slice), mode);
        for (int point = 0; point < SLICE_POINTS; point++)
            inverse[point] = 1 / probability[point];
    }
}

static double combine(void *state, const Mixture *mixture)
{
    DependenceTerm *term = state;
    term->turn = (term->turn + 1) % (SLICE_POINTS / TURN_POINTS);
    term->total_weight = (float)mixture_total_weight(mixture);
    term->mean_score =
        dot(term->scores, mixture->weights, mixture->point_count) / term->total_weight;
    return *term->price * term->mean_score;
}

/* Returns the row's score, and sets each point's part in its probability, up to a factor. */
VECTORISED static float score_row(const DependenceTerm *term, const Mixture *mixture,
                                  const uint8_t *modes, float *restrict likelihoods)
{
    Layout layout = mixture->generator.layout;
    int points = mixture->point_count;
    float independent = 0;
    memcpy(likelihoods, mixture->log_weights, points * sizeof(float));
    for (int feature = 0; feature < layout.feature_count; feature++) {
        int mode = layout.starts[feature] + modes[feature];
        add_scaled(likelihoods, 1, matrix_row(mixture->logarithms, mode), points);
        independent += term->log_shares[mode];
    }
    float largest = likelihoods[0];
#pragma omp simd reduction(max : largest)
    for (int point = 0; point < points; point++)
        largest = GREATER(largest, likelihoods[point]);
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int point = 0; point < points; point++) {
        likelihoods[point] = fast_exp(GREATER(likelihoods[point] - largest, -LIKELIHOOD_RANGE));
        total += likelihoods[point];
    }
    return largest + logf(total / term->total_weight) - independent;
}

/* Summing over a feature's modes, rather than drawing one, takes most noise out of its gradient. */
VECTORISED static void score_variants(const DependenceTerm *term, const Mixture *mixture,
                                      const Scratch *scratch, int feature, int first_point)
{
    Layout layout = mixture->generator.layout;
    int start = layout.starts[feature];
    for (int row = 0; row < TURN_POINTS; row++) {
        int mode = start + scratch->modes[row * layout.feature_count + feature];
        set_product(matrix_row(scratch->others, row), matrix_row(scratch->likelihoods, row),
                    matrix_row(term->inverses, mode), mixture->point_count);
    }
    Matrix variants =
        matrix_columns(feature_of(mixture, term->variants, feature), first_point, TURN_POINTS);
    multiply(variants, 1, feature_of(mixture, mixture->pass.probabilities, feature),
             transposed(scratch->others), 0);
    for (int mode = 0; mode < variants.rows; mode++) {
        float *variant = matrix_row(variants, mode), log_share = term->log_shares[start + mode];
        for (int row = 0; row < TURN_POINTS; row++)
            variant[row] = fast_log(variant[row]) - log_share;
    }
}

static void take_turn(DependenceTerm *term, const Mixture *mixture, int slice, Scratch *scratch)
{
    Layout layout = mixture->generator.layout;
    int first = slice * SLICE_POINTS + term->turn * TURN_POINTS;
    mixture_draw_points(mixture, first, TURN_POINTS, &term->randoms[slice], scratch->modes);
    for (int row = 0; row < TURN_POINTS; row++)
        term->scores[first + row] =
            score_row(term, mixture, scratch->modes + row * layout.feature_count,
                      matrix_row(scratch->likelihoods, row));
    for (int feature = 0; feature < layout.feature_count; feature++)
        if (layout_modes(layout, feature) > 1)
            score_variants(term, mixture, scratch, feature, first);
}

static void backward(void *state, const Mixture *mixture, int slice)
{
    DependenceTerm *term = state;
    take_turn(term, mixture, slice, &term->scratch[lane_of(slice)]);
    float price = *term->price / term->total_weight;
    float factors[SLICE_POINTS];
    for (int row = 0, point = slice * SLICE_POINTS; row < SLICE_POINTS; row++, point++) {
        factors[row] = price * mixture->weights[point];
        mixture->weight_gradients[point] += price * (term->scores[point] - term->mean_score);
    }
    Matrix gradients = slice_of(mixture->pass.mode_gradients, slice);
    for (int mode = 0; mode < gradients.rows; mode++)
        add_product(matrix_row(gradients, mode), factors,
                    matrix_row(slice_of(term->variants, slice), mode), SLICE_POINTS);
}

LossTerm dependence_loss(const Mixture *mixture, const float *price, Random *random)
{
    Layout layout = mixture->generator.layout;
    int width = layout_width(layout);
    DependenceTerm *term = ALLOCATE(DependenceTerm, 1);
    *term = (DependenceTerm){
        .price = price,
        .log_shares = ALLOCATE(float, width),
        .inverses = per_point_matrix(mixture, width),
        .scores = ALLOCATE(float, mixture->point_count),
        .variants = per_point_matrix(mixture, width),
        .randoms = ALLOCATE(Random, mixture->slice_count),
    };
    for (int mode = 0; mode < width; mode++)
        term->log_shares[mode] = logf(mixture->shares[mode]);
    for (int slice = 0; slice < mixture->slice_count; slice++)
        term->randoms[slice] = (Random){random_bits(random)};
    for (int lane = 0; lane < mixture->lane_count; lane++)
        term->scratch[lane] = (Scratch){allocate(TURN_POINTS, layout.feature_count),
                                        per_point_matrix(mixture, TURN_POINTS),
                                        per_point_matrix(mixture, TURN_POINTS)};
    return (LossTerm){term, forward, combine, backward};
}
