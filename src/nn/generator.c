#include "nn/generator.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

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
    weights.mode_biases = take_matrix(&flat, layout_width(generator->layout), 1);
    return weights;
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
    generator->parameter_count =
        count + output_count(generator) * units + layout_width(generator->layout);
    generator->parameters = ALLOCATE(float, generator->parameter_count);

    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    fill_normal(weights.embedding, 0.1, random);
    for (int layer = 0; layer < generator->layer_count; layer++)
        fill_normal(weights.layers[layer], sqrt(2.0 / weights.layers[layer].columns), random);
    fill_normal(weights.output, 0.1 / sqrt(units), random);
    for (int mode = 0; mode < weights.mode_biases.rows; mode++)
        weights.mode_biases.values[mode] = logf(shares[mode]);
}

/* logits = keep * logits + offsets + biases */
VECTORISED static void add_biases(Matrix logits, bool keep, Matrix offsets, const float *biases)
{
    for (int mode = 0; mode < logits.rows; mode++) {
        float *restrict logit = matrix_row(logits, mode), bias = biases[mode];
        const float *restrict offset = matrix_row(offsets, mode);
        for (int point = 0; point < logits.columns; point++)
            logit[point] = (keep ? logit[point] : 0) + offset[point] + bias;
    }
}

void generator_forward(const Generator *generator, const GeneratorPass *pass)
{
    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    int points = pass->units.columns;
    for (int point = 0; point < points; point++)
        pass->units.values[point] = 1;
    Matrix inputs = matrix_rows(pass->units, 1, generator->noise_width);
    for (int input = 0; input < inputs.rows; input++)
        memcpy(matrix_row(inputs, input), matrix_row(pass->noise, input), points * sizeof(float));
    embedding_forward(inputs, weights.embedding, pass->conditions, generator->conditions_per_point);

    for (Matrix *layer = weights.layers; layer < weights.layers + generator->layer_count; layer++) {
        Matrix outputs = matrix_rows(pass->units, layer->columns, layer->rows);
        linear_forward(outputs, *layer, matrix_rows(pass->units, 0, layer->columns));
        relu_forward(outputs, 0);
    }
    linear_forward(generator->codes ? pass->coefficients : pass->probabilities, weights.output,
                   pass->units);
    add_biases(pass->probabilities, !generator->codes, pass->offsets, weights.mode_biases.values);
    if (generator->codes)
        codes_to_modes(generator->codes, pass->coefficients, pass->probabilities);
    softmax_forward(generator->layout, pass->probabilities);
}

void generator_backward(const Generator *generator, const GeneratorPass *pass, float *gradient)
{
    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    GeneratorWeights gradients = generator_weights(generator, gradient);
    softmax_backward(generator->layout, pass->probabilities, pass->mode_gradients);
    const float *ones = pass->units.values;
    for (int mode = 0; mode < gradients.mode_biases.rows; mode++)
        gradients.mode_biases.values[mode] +=
            dot(matrix_row(pass->mode_gradients, mode), ones, pass->units.columns);
    if (generator->codes)
        modes_to_codes(generator->codes, pass->mode_gradients, pass->coefficients);

    matrix_clear(pass->unit_gradients);
    linear_backward(generator->codes ? pass->coefficients : pass->mode_gradients, weights.output,
                    pass->units, gradients.output, pass->unit_gradients);
    for (int layer = generator->layer_count - 1; layer >= 0; layer--) {
        Matrix weight = weights.layers[layer];
        Matrix output_gradients = matrix_rows(pass->unit_gradients, weight.columns, weight.rows);
        relu_backward(matrix_rows(pass->units, weight.columns, weight.rows), output_gradients, 0);
        linear_backward(output_gradients, weight, matrix_rows(pass->units, 0, weight.columns),
                        gradients.layers[layer],
                        matrix_rows(pass->unit_gradients, 0, weight.columns));
    }
    embedding_backward(matrix_rows(pass->unit_gradients, 1, generator->noise_width),
                       gradients.embedding, pass->conditions, generator->conditions_per_point);
}
