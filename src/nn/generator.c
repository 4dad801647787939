#include "nn/generator.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

/* No logit falls further below its feature's largest, so products of several stay normal floats. */
#define LOGIT_RANGE 18.F

static Matrix take_matrix(float **next, int rows, int columns)
{
    Matrix matrix = {*next, rows, columns, columns};
    *next += (size_t)rows * columns;
    return matrix;
}

static int output_count(const Generator *generator)
{
    return layout_width(generator->codes ? generator->codes->blocks : generator->layout);
}

GeneratorWeights generator_weights(const Generator *generator, float *flat)
{
    GeneratorWeights weights = {0};
    weights.embedding = take_matrix(&flat, generator->condition_count, generator->noise_width);
    int units = 1 + generator->noise_width;
    for (int layer = 0; layer < generator->layer_count; layer++) {
        weights.layers[layer] = take_matrix(&flat, generator->widths[layer], units);
        units += generator->widths[layer];
    }
    weights.output = take_matrix(&flat, output_count(generator), units);
    weights.mode_biases = generator->codes ? take_matrix(&flat, layout_width(generator->layout), 1)
                                           : matrix_columns(weights.output, 0, 1);
    return weights;
}

static void fill_normal(Matrix matrix, double deviation, Random *random)
{
    for (int i = 0; i < matrix.rows * matrix.columns; i++)
        matrix.values[i] = (float)(deviation * random_normal(random));
}

void generator_initialise(Generator *generator, const float *shares, Random *random)
{
    int units = 1 + generator->noise_width;
    int count = generator->condition_count * generator->noise_width;
    for (int layer = 0; layer < generator->layer_count; layer++) {
        count += generator->widths[layer] * units;
        units += generator->widths[layer];
    }
    generator->unit_count = units;
    generator->parameter_count = count + output_count(generator) * units +
                                 (generator->codes ? layout_width(generator->layout) : 0);
    generator->parameters = ALLOCATE(float, generator->parameter_count);

    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    fill_normal(weights.embedding, 0.1, random);
    for (int layer = 0; layer < generator->layer_count; layer++)
        fill_normal(weights.layers[layer], sqrt(2.0 / weights.layers[layer].columns), random);
    fill_normal(weights.output, 0.1 / sqrt(units), random);
    for (int mode = 0; mode < weights.mode_biases.rows; mode++)
        *matrix_row(weights.mode_biases, mode) = logf(shares[mode]);
}

VECTORISED static void relu_forward(Matrix units)
{
    for (int unit = 0; unit < units.rows; unit++) {
        float *values = matrix_row(units, unit);
        for (int point = 0; point < units.columns; point++)
            values[point] = GREATER(values[point], 0);
    }
}

VECTORISED static void relu_backward(Matrix units, Matrix gradients)
{
    for (int unit = 0; unit < units.rows; unit++) {
        const float *restrict values = matrix_row(units, unit);
        float *restrict gradient = matrix_row(gradients, unit);
        for (int point = 0; point < units.columns; point++)
            gradient[point] = values[point] > 0 ? gradient[point] : 0;
    }
}

/* Down each column of one feature's [mode][point], in place. */
VECTORISED static void softmax_forward(Matrix logits)
{
    int points = logits.columns;
    float largest[MAX_PASS_POINTS];
    float total[MAX_PASS_POINTS] = {0};
    memcpy(largest, logits.values, points * sizeof(float));
    for (int mode = 1; mode < logits.rows; mode++) {
        const float *values = matrix_row(logits, mode);
        for (int point = 0; point < points; point++)
            largest[point] = GREATER(largest[point], values[point]);
    }
    for (int mode = 0; mode < logits.rows; mode++) {
        float *values = matrix_row(logits, mode);
        for (int point = 0; point < points; point++) {
            values[point] = fast_exp(GREATER(values[point] - largest[point], -LOGIT_RANGE));
            total[point] += values[point];
        }
    }
    for (int point = 0; point < points; point++)
        total[point] = 1 / total[point];
    for (int mode = 0; mode < logits.rows; mode++) {
        float *values = matrix_row(logits, mode);
        for (int point = 0; point < points; point++)
            values[point] *= total[point];
    }
}

VECTORISED static void softmax_backward(Matrix probabilities, Matrix gradients)
{
    int points = probabilities.columns;
    float mean[MAX_PASS_POINTS] = {0};
    for (int mode = 0; mode < probabilities.rows; mode++)
        add_product(mean, matrix_row(probabilities, mode), matrix_row(gradients, mode), points);
    for (int mode = 0; mode < probabilities.rows; mode++) {
        const float *restrict probability = matrix_row(probabilities, mode);
        float *restrict gradient = matrix_row(gradients, mode);
        for (int point = 0; point < points; point++)
            gradient[point] = probability[point] * (gradient[point] - mean[point]);
    }
}

static Matrix feature_rows(const Generator *generator, Matrix modes, int feature)
{
    return matrix_rows(modes, generator->layout.starts[feature],
                       layout_modes(generator->layout, feature));
}

static void input_forward(const Generator *generator, const GeneratorPass *pass, Matrix embedding)
{
    int points = pass->units.columns;
    for (int point = 0; point < points; point++)
        pass->units.values[point] = 1;
    for (int input = 0; input < generator->noise_width; input++) {
        float *values = matrix_row(pass->units, 1 + input);
        memcpy(values, matrix_row(pass->noise, input), points * sizeof(float));
        const int *condition = pass->conditions;
        for (int point = 0; point < points; point++)
            for (int i = 0; i < generator->conditions_per_point; i++)
                values[point] += matrix_row(embedding, *condition++)[input];
    }
}

static void input_backward(const Generator *generator, const GeneratorPass *pass, Matrix embedding)
{
    matrix_clear(embedding);
    for (int input = 0; input < generator->noise_width; input++) {
        const float *gradient = matrix_row(pass->unit_gradients, 1 + input);
        const int *condition = pass->conditions;
        for (int point = 0; point < pass->units.columns; point++)
            for (int i = 0; i < generator->conditions_per_point; i++)
                matrix_row(embedding, *condition++)[input] += gradient[point];
    }
}

static Matrix feature_coefficients(const Codes *codes, const GeneratorPass *pass, int feature)
{
    return matrix_rows(pass->coefficients, codes->blocks.starts[feature],
                       layout_modes(codes->blocks, feature));
}

VECTORISED static void codes_forward(const Generator *generator, const GeneratorPass *pass,
                                     Matrix biases)
{
    for (int mode = 0; mode < biases.rows; mode++) {
        float *logits = matrix_row(pass->probabilities, mode), bias = *matrix_row(biases, mode);
        for (int point = 0; point < pass->units.columns; point++)
            logits[point] = bias;
    }
    for (int feature = 0; feature < generator->layout.feature_count; feature++)
        multiply(feature_rows(generator, pass->probabilities, feature), 1,
                 generator->codes->tables[feature],
                 feature_coefficients(generator->codes, pass, feature), 1);
}

static void codes_backward(const Generator *generator, const GeneratorPass *pass, Matrix biases)
{
    const float *ones = pass->units.values;
    for (int mode = 0; mode < biases.rows; mode++)
        *matrix_row(biases, mode) =
            dot(matrix_row(pass->mode_gradients, mode), ones, pass->units.columns);
    for (int feature = 0; feature < generator->layout.feature_count; feature++)
        multiply(feature_coefficients(generator->codes, pass, feature), 1,
                 transposed(generator->codes->tables[feature]),
                 feature_rows(generator, pass->mode_gradients, feature), 0);
}

void generator_forward(const Generator *generator, const GeneratorPass *pass)
{
    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    input_forward(generator, pass, weights.embedding);
    for (int layer = 0; layer < generator->layer_count; layer++) {
        Matrix weight = weights.layers[layer];
        Matrix outputs = matrix_rows(pass->units, weight.columns, weight.rows);
        multiply(outputs, 1, weight, matrix_rows(pass->units, 0, weight.columns), 0);
        relu_forward(outputs);
    }
    multiply(generator->codes ? pass->coefficients : pass->probabilities, 1, weights.output,
             pass->units, 0);
    if (generator->codes)
        codes_forward(generator, pass, weights.mode_biases);
    if (generator->condition_boost > 0)
        for (int point = 0; point < pass->units.columns; point++)
            matrix_row(pass->probabilities, pass->conditions[point])[point] +=
                generator->condition_boost;
    for (int feature = 0; feature < generator->layout.feature_count; feature++)
        softmax_forward(feature_rows(generator, pass->probabilities, feature));
}

void generator_backward(const Generator *generator, const GeneratorPass *pass, float *gradient)
{
    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    GeneratorWeights gradients = generator_weights(generator, gradient);
    for (int feature = 0; feature < generator->layout.feature_count; feature++)
        softmax_backward(feature_rows(generator, pass->probabilities, feature),
                         feature_rows(generator, pass->mode_gradients, feature));
    if (generator->codes)
        codes_backward(generator, pass, gradients.mode_biases);
    Matrix by_outputs = generator->codes ? pass->coefficients : pass->mode_gradients;
    multiply(gradients.output, 1, by_outputs, transposed(pass->units), 0);
    multiply(pass->unit_gradients, 1, transposed(weights.output), by_outputs, 0);
    for (int layer = generator->layer_count - 1; layer >= 0; layer--) {
        Matrix weight = weights.layers[layer];
        Matrix output_gradients = matrix_rows(pass->unit_gradients, weight.columns, weight.rows);
        relu_backward(matrix_rows(pass->units, weight.columns, weight.rows), output_gradients);
        multiply(gradients.layers[layer], 1, output_gradients,
                 transposed(matrix_rows(pass->units, 0, weight.columns)), 0);
        multiply(matrix_rows(pass->unit_gradients, 0, weight.columns), 1, transposed(weight),
                 output_gradients, 1);
    }
    input_backward(generator, pass, gradients.embedding);
}
