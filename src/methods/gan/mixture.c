#include "methods/gan/mixture.h"

#include "base/common.h"
#include "base/parallel.h"
#include "base/simd.h"
#include "marginals/resolutions.h"
#include "nn/vectors.h"

#define CONDITION_BOOST 6.0F
/* The offsets' learning rate, over the generator's. */
#define OFFSET_RATE 3.0F
#define WARM_UP_STEPS 10
/* The last part of the steps, over which the rate falls to zero. */
#define COOL_DOWN 0.25
#define MATCHING_ROUNDS 30
/* Matching is done when the shares of a feature are this near on average, in total variation. */
#define MATCHING_TOLERANCE 1e-4
/* A limit on memory, which only very wide tables reach. */
#define MAX_ROW_WEIGHTS (1 << 21)

Matrix per_point_matrix(const Mixture *mixture, int rows)
{
    /* A stride that is no power of two spreads a slice's rows over the cache's sets. */
    return matrix_columns(matrix_new(rows, mixture->point_count + 16), 0, mixture->point_count);
}

float *sum_lanes(Matrix per_lane)
{
    for (int lane = 1; lane < per_lane.rows; lane++)
        add_scaled(per_lane.values, 1, matrix_row(per_lane, lane), per_lane.columns);
    return per_lane.values;
}

static void lay_out_modes(Mixture *mixture, int feature_count)
{
    Layout layout = {feature_count, ALLOCATE(int, feature_count + 1)};
    for (int feature = 0; feature < feature_count; feature++)
        layout.starts[feature + 1] = layout.starts[feature] + mixture->domains[feature].mode_count;
    mixture->generator.layout = layout;
    mixture->shares = ALLOCATE(float, layout_width(layout));
    for (int feature = 0; feature < feature_count; feature++)
        memcpy(mixture->shares + layout.starts[feature], mode_shares(&mixture->domains[feature]),
               layout_modes(layout, feature) * sizeof(float));
}

LayerWidths affordable_layers(LayerWidths layers, LayerWidths defaults, int row_width)
{
    if (layers.count == 0)
        layers = defaults;
    for (int layer = 0; layer < layers.count; layer++)
        layers.widths[layer] =
            LESSER(layers.widths[layer], GREATER(1, MAX_ROW_WEIGHTS / row_width / layers.count));
    return layers;
}

static void shape_generator(Mixture *mixture, LayerWidths layers, GeneratorShape shape,
                            Random *random)
{
    Generator *generator = &mixture->generator;
    int modes = layout_width(generator->layout);
    layers =
        affordable_layers(layers, (LayerWidths){2, {shape.layer_width, shape.layer_width}}, modes);
    generator->noise_width = shape.noise_width;
    generator->condition_count = shape.condition_count ?: modes;
    generator->conditions_per_point = shape.conditions_per_point;
    generator->codes = shape.codes;
    generator->layer_count = layers.count;
    memcpy(generator->widths, layers.widths, sizeof generator->widths);
    generator_initialise(generator, mixture->shares, random);
}

static void allocate_points(Mixture *mixture, int point_count)
{
    const Generator *generator = &mixture->generator;
    int modes = layout_width(generator->layout);
    mixture->slice_count = (point_count + SLICE_POINTS - 1) / SLICE_POINTS;
    mixture->point_count = mixture->slice_count * SLICE_POINTS;
    mixture->lane_count = LESSER(mixture->slice_count, MAX_LANES);
    mixture->logarithms = per_point_matrix(mixture, modes);
    mixture->weights = ALLOCATE(float, mixture->point_count);
    mixture->log_weights = ALLOCATE(float, mixture->point_count);
    mixture->weight_gradients = ALLOCATE(float, mixture->point_count);
    mixture->pass = (GeneratorPass){
        .noise = per_point_matrix(mixture, generator->noise_width),
        .conditions = allocate(mixture->point_count, generator->conditions_per_point * sizeof(int)),
        .offsets = per_point_matrix(mixture, modes),
        .units = per_point_matrix(mixture, generator->unit_count),
        .unit_gradients = per_point_matrix(mixture, generator->unit_count),
        .coefficients = per_point_matrix(
            mixture, generator->codes ? layout_width(generator->codes->blocks) : 0),
        .probabilities = per_point_matrix(mixture, modes),
        .mode_gradients = per_point_matrix(mixture, modes),
    };
}

void mixture_resize(Mixture *mixture, int point_count)
{
    allocate_points(
        mixture, LESSER(point_count, MAX_PROBABILITIES / layout_width(mixture->generator.layout)));
}

Mixture *mixture_open(const Training *training, GeneratorShape shape, int point_count,
                      Random *random)
{
    blas_load();
    Mixture *mixture = ALLOCATE(Mixture, 1);
    mixture->domains = training->domains;
    lay_out_modes(mixture, training->feature_count);
    shape_generator(mixture, training->settings->generator_layers, shape, random);
    mixture_resize(mixture, point_count);
    int parameter_count = mixture->generator.parameter_count;
    mixture->lane_gradients = matrix_new(mixture->lane_count, parameter_count);
    mixture->generator_adam = adam_new(parameter_count, shape.momentum_decay, shape.variance_decay);
    return mixture;
}

Mixture *mixture_of_offsets(const Mixture *like, int point_count)
{
    Mixture *mixture = ALLOCATE(Mixture, 1);
    *mixture = (Mixture){{like->generator.layout}, like->domains, like->shares};
    generator_initialise(&mixture->generator, like->shares, &(Random){0});
    memset(mixture->generator.parameters, 0, mixture->generator.parameter_count * sizeof(float));
    allocate_points(mixture, point_count);
    return mixture;
}

void mixture_impose_condition(Mixture *mixture, int point)
{
    matrix_row(mixture->pass.offsets, mixture->pass.conditions[point])[point] = CONDITION_BOOST;
}

/*
 * Points are dealt to modes by the logarithm of their noisy counts, so that rare modes get some.
 * The weights restore the true shares. Slices take turns, so that each is like the whole.
 */
static void deal_conditions(Mixture *mixture, double rows)
{
    double total = 0;
    for (int mode = 0; mode < layout_width(mixture->generator.layout); mode++)
        total += log1p(rows * mixture->shares[mode]);
    int mode = -1;
    double reached = 0;
    for (int dealt = 0; dealt < mixture->point_count; dealt++) {
        while (reached < (dealt + 0.5) / mixture->point_count * total)
            reached += log1p(rows * mixture->shares[++mode]);
        int point = dealt % mixture->slice_count * SLICE_POINTS + dealt / mixture->slice_count;
        mixture->pass.conditions[point] = mode;
        mixture_impose_condition(mixture, point);
        mixture->weights[point] =
            (float)(mixture->shares[mode] / log1p(rows * mixture->shares[mode]));
    }
    double total_weight = mixture_total_weight(mixture);
    for (int point = 0; point < mixture->point_count; point++)
        mixture->log_weights[point] = (float)log(mixture->weights[point] / total_weight);
}

void mixture_fix_points(Mixture *mixture, double rows, Random *random)
{
    deal_conditions(mixture, rows);
    fill_normal(mixture->pass.noise, 1, random);
    Adam like = mixture->generator_adam;
    mixture->has_fixed_points = true;
    mixture->weight_adam = adam_new(mixture->point_count, like.momentum_decay, like.variance_decay);
    mixture->offset_adam = adam_new(mixture->point_count * mixture->pass.offsets.rows,
                                    like.momentum_decay, like.variance_decay);
}

double mixture_total_weight(const Mixture *mixture)
{
    double total = 0;
    for (int point = 0; point < mixture->point_count; point++)
        total += mixture->weights[point];
    return total;
}

typedef struct Evaluation {
    Mixture *mixture;
    const LossTerm *terms;
    int term_count;
    bool moves_offsets;
} Evaluation;

static GeneratorPass slice_pass(const Mixture *mixture, int slice)
{
    const GeneratorPass *pass = &mixture->pass;
    return (GeneratorPass){
        .noise = slice_of(pass->noise, slice),
        .conditions =
            pass->conditions + slice * SLICE_POINTS * mixture->generator.conditions_per_point,
        .offsets = slice_of(pass->offsets, slice),
        .units = slice_of(pass->units, slice),
        .unit_gradients = slice_of(pass->unit_gradients, slice),
        .coefficients = slice_of(pass->coefficients, slice),
        .probabilities = slice_of(pass->probabilities, slice),
        .mode_gradients = slice_of(pass->mode_gradients, slice),
    };
}

VECTORISED static void take_logarithms(Matrix values, Matrix logarithms)
{
    for (int row = 0; row < values.rows; row++) {
        const float *restrict value = matrix_row(values, row);
        float *restrict logarithm = matrix_row(logarithms, row);
        for (int point = 0; point < SLICE_POINTS; point++)
            logarithm[point] = fast_log(value[point]);
    }
}

static void forward_lane(void *context, int lane, int thread)
{
    const Evaluation *evaluation = context;
    Mixture *mixture = evaluation->mixture;
    for (int slice = lane; slice < mixture->slice_count; slice += MAX_LANES) {
        GeneratorPass pass = slice_pass(mixture, slice);
        generator_forward(&mixture->generator, &pass);
        for (int point = slice * SLICE_POINTS; point < (slice + 1) * SLICE_POINTS; point++)
            mixture->weights[point] = expf(mixture->log_weights[point]);
        if (evaluation->term_count > 0)
            take_logarithms(pass.probabilities, slice_of(mixture->logarithms, slice));
        for (int i = 0; i < evaluation->term_count; i++)
            if (evaluation->terms[i].forward)
                evaluation->terms[i].forward(evaluation->terms[i].state, mixture, slice);
    }
}

static void backward_lane(void *context, int lane, int thread)
{
    const Evaluation *evaluation = context;
    Mixture *mixture = evaluation->mixture;
    Matrix gradient = matrix_rows(mixture->lane_gradients, lane, 1);
    matrix_clear(gradient);
    for (int slice = lane; slice < mixture->slice_count; slice += MAX_LANES) {
        GeneratorPass pass = slice_pass(mixture, slice);
        matrix_clear(pass.mode_gradients);
        memset(mixture->weight_gradients + slice * SLICE_POINTS, 0, SLICE_POINTS * sizeof(float));
        for (int i = 0; i < evaluation->term_count; i++)
            evaluation->terms[i].backward(evaluation->terms[i].state, mixture, slice);
        generator_backward(&mixture->generator, &pass, gradient.values);
        /* Here, while the slice is in the cache. No other slice reads its offsets. */
        for (int mode = 0; evaluation->moves_offsets && mode < pass.offsets.rows; mode++)
            adam_update(&mixture->offset_adam, (slice * pass.offsets.rows + mode) * SLICE_POINTS,
                        SLICE_POINTS, matrix_row(pass.offsets, mode),
                        matrix_row(pass.mode_gradients, mode));
    }
}

double mixture_forward(Mixture *mixture, const LossTerm *terms, int term_count)
{
    check_cancel();
    parallel_for(mixture->lane_count, forward_lane, &(Evaluation){mixture, terms, term_count});
    double loss = 0;
    for (int i = 0; i < term_count; i++)
        if (terms[i].combine)
            loss += terms[i].combine(terms[i].state, mixture);
    return loss;
}

static float *run_backward(Evaluation evaluation)
{
    check_cancel();
    parallel_for(evaluation.mixture->lane_count, backward_lane, &evaluation);
    return sum_lanes(evaluation.mixture->lane_gradients);
}

float *mixture_backward(Mixture *mixture, const LossTerm *terms, int term_count)
{
    return run_backward((Evaluation){mixture, terms, term_count});
}

void mixture_step(Mixture *mixture, const LossTerm *terms, int term_count, double peak_rate,
                  int step, int steps)
{
    float rate = (float)(peak_rate * fmin(1, (step + 1.) / WARM_UP_STEPS) *
                         fmin(1, (steps - step) / (COOL_DOWN * steps)));
    mixture_forward(mixture, terms, term_count);
    if (mixture->has_fixed_points)
        adam_start_step(&mixture->offset_adam, OFFSET_RATE * rate);
    float *gradient =
        run_backward((Evaluation){mixture, terms, term_count, mixture->has_fixed_points});
    adam_step(&mixture->generator_adam, mixture->generator.parameters, gradient, rate);
    if (mixture->has_fixed_points) {
        for (int point = 0; point < mixture->point_count; point++)
            mixture->weight_gradients[point] *= mixture->weights[point];
        adam_step(&mixture->weight_adam, mixture->log_weights, mixture->weight_gradients, rate);
    }
    report_fit_progress((step + 1.) / steps);
}

/*
 * Iterative proportional fitting, for all features at once. A point whose modes are nearly certain
 * cannot change them, so the weights move too, each feature by its part.
 */
void mixture_match_shares(Mixture *mixture, const float *shares)
{
    Layout layout = mixture->generator.layout;
    Matrix biases =
        generator_weights(&mixture->generator, mixture->generator.parameters).mode_biases;
    double distance = INFINITY;
    for (int round = 0; round < MATCHING_ROUNDS && distance > MATCHING_TOLERANCE; round++) {
        mixture_forward(mixture, NULL, 0);
        double total = mixture_total_weight(mixture);
        distance = 0;
        for (int mode = 0; mode < biases.rows; mode++) {
            const float *probabilities = matrix_row(mixture->pass.probabilities, mode);
            double share = dot(probabilities, mixture->weights, mixture->point_count) / total;
            float change = (float)log(shares[mode] / share);
            biases.values[mode] += change;
            add_scaled(mixture->log_weights, change / (float)layout.feature_count, probabilities,
                       mixture->point_count);
            distance += fabs(share - shares[mode]) / 2 / layout.feature_count;
        }
    }
}

uint8_t **mixture_draw_rows(const Mixture *mixture, int count, Random *random)
{
    uint8_t **modes = ALLOCATE(uint8_t *, mixture->generator.layout.feature_count);
    uint8_t *block = allocate(mixture->generator.layout.feature_count, count);
    double total = mixture_total_weight(mixture);
    for (int feature = 0; feature < mixture->generator.layout.feature_count; feature++) {
        Matrix probabilities = feature_of(mixture, mixture->pass.probabilities, feature);
        modes[feature] = block + (size_t)feature * count;
        double reached = 0;
        for (int row = 0, point = -1; row < count; row++) {
            while (reached < (row + 0.5) / count * total)
                reached += mixture->weights[++point];
            double left = random_unit(random);
            int mode = 0;
            while (mode < probabilities.rows - 1 &&
                   (left -= matrix_row(probabilities, mode)[point]) > 0)
                mode++;
            modes[feature][row] = (uint8_t)mode;
        }
    }
    return modes;
}

VECTORISED void mixture_draw_points(const Mixture *mixture, int first, int count, Random *random,
                                    uint8_t *modes)
{
    int feature_count = mixture->generator.layout.feature_count;
    for (int feature = 0; feature < feature_count; feature++) {
        Matrix probabilities =
            matrix_columns(feature_of(mixture, mixture->pass.probabilities, feature), first, count);
        float left[SLICE_POINTS];
        int drawn[SLICE_POINTS] = {0};
        uint64_t start = random_bits(random);
        for (int point = 0; point < count; point++)
            left[point] =
                (float)(int)(scramble(start + point * GOLDEN_RATIO_BITS) >> 40) * 0x1p-24F;
        for (int mode = 0; mode < probabilities.rows - 1; mode++) {
            const float *probability = matrix_row(probabilities, mode);
            for (int point = 0; point < count; point++) {
                left[point] -= probability[point];
                drawn[point] += left[point] >= 0;
            }
        }
        for (int point = 0; point < count; point++)
            modes[point * feature_count + feature] = (uint8_t)drawn[point];
    }
}

Network mixture_network(Mixture *mixture)
{
    mixture_forward(mixture, NULL, 0);
    int feature_count = mixture->generator.layout.feature_count;
    NetworkNode *nodes = ALLOCATE(NetworkNode, 1 + feature_count);
    nodes[0] = (NetworkNode){HIDDEN_NODE, mixture->point_count,
                             .weights = ALLOCATE(uint16_t, mixture->point_count)};
    quantise_weights(nodes[0].weights, mixture->weights, mixture->point_count);
    for (int feature = 0; feature < feature_count; feature++) {
        Matrix probabilities = feature_of(mixture, mixture->pass.probabilities, feature);
        int size = probabilities.rows;
        uint16_t *weights = ALLOCATE(uint16_t, (size_t)size * mixture->point_count);
        for (int point = 0; point < mixture->point_count; point++) {
            float masses[MAX_MODES];
            for (int mode = 0; mode < size; mode++)
                masses[mode] = matrix_row(probabilities, mode)[point];
            quantise_weights(weights + point * size, masses, size);
        }
        nodes[1 + feature] = (NetworkNode){feature, size, 1, {0}, weights};
    }
    return (Network){nodes, 1 + feature_count};
}
