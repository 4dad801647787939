#include "methods/gan/mixture.h"

#include "base/common.h"
#include "base/parallel.h"
#include "base/simd.h"
#include "methods/marginals/resolutions.h"
#include "nn/vectors.h"

#define NOISE_WIDTH 31
#define LAYER_WIDTH 32
#define CONDITION_BOOST 6
#define MOMENTUM_DECAY 0.9F
#define VARIANCE_DECAY 0.95F
/* Limits on memory and on the stored model, which only very wide tables reach. */
#define MAX_ROW_WEIGHTS (1 << 22)
#define MAX_PROBABILITIES (1 << 24)

Matrix per_point_matrix(const Mixture *mixture, int rows)
{
    /* A stride that is no power of two spreads a slice's rows over the cache's sets. */
    return matrix_columns(matrix_new(rows, mixture->point_count + 16), 0, mixture->point_count);
}

float *sum_slices(const Mixture *mixture, Matrix per_slice)
{
    for (int slice = 1; slice < mixture->slice_count; slice++)
        add_scaled(per_slice.values, 1, matrix_row(per_slice, slice), per_slice.columns);
    return per_slice.values;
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

/*
 * Points are dealt to modes by the logarithm of their noisy counts, so that rare modes get some.
 * The weights restore the true shares.
 */
static void assign_conditions(Mixture *mixture, double rows)
{
    double total = 0;
    for (int mode = 0; mode < layout_width(mixture->generator.layout); mode++)
        total += log1p(rows * mixture->shares[mode]);
    int mode = -1;
    double reached = 0;
    for (int point = 0; point < mixture->point_count; point++) {
        while (reached < (point + 0.5) / mixture->point_count * total)
            reached += log1p(rows * mixture->shares[++mode]);
        mixture->pass.conditions[point] = mode;
        mixture->weights[point] =
            (float)(mixture->shares[mode] / log1p(rows * mixture->shares[mode]));
    }
    double total_weight = mixture_total_weight(mixture);
    for (int point = 0; point < mixture->point_count; point++)
        mixture->log_weights[point] = (float)log(mixture->weights[point] / total_weight);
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
    generator->noise_width = NOISE_WIDTH;
    generator->condition_count = shape.condition_count ?: modes;
    generator->conditions_per_point = shape.conditions_per_point;
    generator->condition_boost = shape.imposes_mode ? CONDITION_BOOST : 0;
    generator->codes = shape.codes;
    generator->layer_count = layers.count;
    memcpy(generator->widths, layers.widths, sizeof generator->widths);
    generator_initialise(generator, mixture->shares, random);
}

void mixture_resize(Mixture *mixture, int point_count)
{
    const Generator *generator = &mixture->generator;
    int modes = layout_width(generator->layout);
    point_count = LESSER(point_count, MAX_PROBABILITIES / modes);
    mixture->slice_count = (point_count + SLICE_POINTS - 1) / SLICE_POINTS;
    mixture->point_count = mixture->slice_count * SLICE_POINTS;
    mixture->weights = ALLOCATE(float, mixture->point_count);
    mixture->log_weights = ALLOCATE(float, mixture->point_count);
    mixture->weight_gradients = ALLOCATE(float, mixture->point_count);
    mixture->pass = (GeneratorPass){
        .noise = per_point_matrix(mixture, generator->noise_width),
        .conditions = allocate(mixture->point_count, generator->conditions_per_point * sizeof(int)),
        .units = per_point_matrix(mixture, generator->unit_count),
        .unit_gradients = per_point_matrix(mixture, generator->unit_count),
        .coefficients = per_point_matrix(
            mixture, generator->codes ? layout_width(generator->codes->blocks) : 0),
        .probabilities = per_point_matrix(mixture, modes),
        .mode_gradients = per_point_matrix(mixture, modes),
    };
}

Mixture *mixture_open(const Training *training, GeneratorShape shape, int point_count,
                      Random *random)
{
    Mixture *mixture = ALLOCATE(Mixture, 1);
    mixture->domains = training->domains;
    lay_out_modes(mixture, training->feature_count);
    shape_generator(mixture, training->settings->generator_layers, shape, random);
    mixture_resize(mixture, point_count);
    int parameter_count = mixture->generator.parameter_count;
    mixture->slice_gradients = matrix_new(mixture->slice_count, parameter_count);
    mixture->generator_adam = adam_new(parameter_count, shape.momentum_decay, shape.variance_decay);
    mixture->weight_adam = adam_new(mixture->point_count, MOMENTUM_DECAY, VARIANCE_DECAY);
    return mixture;
}

static void turn_generator(Mixture *mixture)
{
    const Generator *generator = &mixture->generator;
    GeneratorWeights gradient = generator_weights(generator, mixture->slice_gradients.values);
    GeneratorWeights momentum = generator_weights(generator, mixture->generator_adam.momentum);
    eigenbases_add(&mixture->eigenbases, gradient.output, momentum.output);
    for (int layer = 0; layer < generator->layer_count; layer++)
        eigenbases_add(&mixture->eigenbases, gradient.layers[layer], momentum.layers[layer]);
}

Mixture *mixture_new(const Training *training, int point_count, Random *random)
{
    GeneratorShape shape = {LAYER_WIDTH, MOMENTUM_DECAY, VARIANCE_DECAY, .conditions_per_point = 1,
                            .imposes_mode = true};
    Mixture *mixture = mixture_open(training, shape, point_count, random);
    turn_generator(mixture);
    assign_conditions(mixture, training->rows);
    for (int input = 0; input < mixture->generator.noise_width; input++)
        for (int point = 0; point < mixture->point_count; point++)
            matrix_row(mixture->pass.noise, input)[point] = (float)random_normal(random);
    return mixture;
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
} Evaluation;

static GeneratorPass slice_pass(const Mixture *mixture, int slice)
{
    const GeneratorPass *pass = &mixture->pass;
    return (GeneratorPass){
        .noise = slice_of(pass->noise, slice),
        .conditions =
            pass->conditions + slice * SLICE_POINTS * mixture->generator.conditions_per_point,
        .units = slice_of(pass->units, slice),
        .unit_gradients = slice_of(pass->unit_gradients, slice),
        .coefficients = slice_of(pass->coefficients, slice),
        .probabilities = slice_of(pass->probabilities, slice),
        .mode_gradients = slice_of(pass->mode_gradients, slice),
    };
}

static void forward_slice(void *context, int slice, int thread)
{
    const Evaluation *evaluation = context;
    Mixture *mixture = evaluation->mixture;
    GeneratorPass pass = slice_pass(mixture, slice);
    generator_forward(&mixture->generator, &pass);
    for (int point = slice * SLICE_POINTS; point < (slice + 1) * SLICE_POINTS; point++)
        mixture->weights[point] = expf(mixture->log_weights[point]);
    for (int i = 0; i < evaluation->term_count; i++)
        if (evaluation->terms[i].forward)
            evaluation->terms[i].forward(evaluation->terms[i].state, mixture, slice, thread);
}

static void backward_slice(void *context, int slice, int thread)
{
    const Evaluation *evaluation = context;
    Mixture *mixture = evaluation->mixture;
    GeneratorPass pass = slice_pass(mixture, slice);
    matrix_clear(pass.mode_gradients);
    memset(mixture->weight_gradients + slice * SLICE_POINTS, 0, SLICE_POINTS * sizeof(float));
    for (int i = 0; i < evaluation->term_count; i++)
        evaluation->terms[i].backward(evaluation->terms[i].state, mixture, slice, thread);
    generator_backward(&mixture->generator, &pass, matrix_row(mixture->slice_gradients, slice));
}

double mixture_forward(Mixture *mixture, const LossTerm *terms, int term_count)
{
    check_cancel();
    parallel_for(mixture->slice_count, forward_slice, &(Evaluation){mixture, terms, term_count});
    double loss = 0;
    for (int i = 0; i < term_count; i++)
        if (terms[i].combine)
            loss += terms[i].combine(terms[i].state, mixture);
    return loss;
}

float *mixture_backward(Mixture *mixture, const LossTerm *terms, int term_count)
{
    check_cancel();
    parallel_for(mixture->slice_count, backward_slice, &(Evaluation){mixture, terms, term_count});
    return sum_slices(mixture, mixture->slice_gradients);
}

void mixture_step(Mixture *mixture, const LossTerm *terms, int term_count, float learning_rate)
{
    mixture_forward(mixture, terms, term_count);
    float *change = mixture_backward(mixture, terms, term_count);
    eigenbases_enter(&mixture->eigenbases);
    adam_change(&mixture->generator_adam, change, learning_rate);
    eigenbases_leave(&mixture->eigenbases);
    add_scaled(mixture->generator.parameters, 1, change, mixture->generator.parameter_count);

    for (int point = 0; point < mixture->point_count; point++)
        mixture->weight_gradients[point] *= mixture->weights[point];
    adam_change(&mixture->weight_adam, mixture->weight_gradients, learning_rate);
    add_scaled(mixture->log_weights, 1, mixture->weight_gradients, mixture->point_count);
}

uint8_t **mixture_draw_rows(const Mixture *mixture, int count, Random *random)
{
    uint8_t **modes = ALLOCATE(uint8_t *, mixture->generator.layout.feature_count);
    double total = mixture_total_weight(mixture);
    for (int feature = 0; feature < mixture->generator.layout.feature_count; feature++) {
        Matrix probabilities = feature_of(mixture, mixture->pass.probabilities, feature);
        modes[feature] = ALLOCATE(uint8_t, count);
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

void mixture_export(Mixture *mixture, Model *model)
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
    model->network = (Network){nodes, 1 + feature_count};
    model->parameters = mixture->generator.parameters;
    model->parameter_count = mixture->generator.parameter_count;
}
