#include "nn/critic.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/layers.h"
#include "nn/vectors.h"

#define LEAK 0.2F
/* Small first-layer weights let early steps turn the units. */
#define FIRST_LAYER_SCALE 0.3

static int input_width(const Critic *critic, int layer)
{
    if (layer > 0)
        return critic->widths[layer - 1];
    return critic->dense_width ?: layout_width(critic->layout);
}

static bool is_gather(const Critic *critic, int layer)
{
    return layer == 0 && critic->dense_width == 0;
}

CriticLayer critic_layer(const Critic *critic, float *flat, int layer)
{
    for (int earlier = 0; earlier < layer; earlier++)
        flat += (size_t)(input_width(critic, earlier) + 1) * critic->widths[earlier];
    Matrix weights = {flat, input_width(critic, layer), critic->widths[layer],
                      critic->widths[layer]};
    return (CriticLayer){weights, matrix_row(weights, weights.rows)};
}

void critic_initialise(Critic *critic, Random *random)
{
    critic->widths[critic->layer_count++] = 1;
    critic->parameter_count = 0;
    for (int layer = 0; layer < critic->layer_count; layer++)
        critic->parameter_count += (input_width(critic, layer) + 1) * critic->widths[layer];
    critic->parameters = ALLOCATE(float, critic->parameter_count);
    for (int layer = 0; layer < critic->layer_count; layer++) {
        Matrix weights = critic_layer(critic, critic->parameters, layer).weights;
        double deviation = is_gather(critic, layer)
                               ? FIRST_LAYER_SCALE / sqrt(critic->layout.feature_count)
                               : 1 / sqrt(weights.rows);
        fill_normal(weights, deviation, random);
    }
}

CriticPass critic_pass_new(const Critic *critic)
{
    CriticPass pass = {.modes = allocate(MAX_PASS_ROWS, critic->layout.feature_count),
                       .inputs = matrix_new(MAX_PASS_ROWS, critic->dense_width),
                       .scratch = ALLOCATE(float, critic->widths[0])};
    for (int layer = 0; layer < critic->layer_count; layer++) {
        pass.outputs[layer] = matrix_new(MAX_PASS_ROWS, critic->widths[layer]);
        pass.slopes[layer] = matrix_new(MAX_PASS_ROWS, critic->widths[layer]);
    }
    pass.scores = pass.outputs[critic->layer_count - 1].values;
    return pass;
}

static Matrix used_rows(const CriticPass *pass, Matrix matrix)
{
    return matrix_rows(matrix, 0, pass->row_count);
}

static Matrix layer_inputs(const CriticPass *pass, int layer)
{
    return used_rows(pass, layer > 0 ? pass->outputs[layer - 1] : pass->inputs);
}

VECTORISED static void gather_forward(const Critic *critic, const CriticPass *pass)
{
    CriticLayer first = critic_layer(critic, critic->parameters, 0);
    int width = first.weights.columns;
    float *offsets = memcpy(pass->scratch, first.biases, width * sizeof(float));
    for (int mode = 0; mode < first.weights.rows; mode++)
        add_scaled(offsets, -critic->centre[mode], matrix_row(first.weights, mode), width);
    const uint8_t *mode = pass->modes;
    for (int row = 0; row < pass->row_count; row++) {
        float *restrict sums =
            memcpy(matrix_row(pass->outputs[0], row), offsets, width * sizeof(float));
        for (int feature = 0; feature < critic->layout.feature_count; feature++) {
            const float *restrict weights =
                matrix_row(first.weights, critic->layout.starts[feature] + *mode++);
            for (int unit = 0; unit < width; unit++)
                sums[unit] += weights[unit];
        }
    }
}

/* `totals` is the sum of the rows' slopes. */
VECTORISED static void gather_backward(const Critic *critic, const CriticPass *pass,
                                       const float *totals, Matrix gradient)
{
    const uint8_t *mode = pass->modes;
    for (int row = 0; row < pass->row_count; row++) {
        const float *restrict slopes = matrix_row(pass->slopes[0], row);
        for (int feature = 0; feature < critic->layout.feature_count; feature++) {
            float *restrict sums = matrix_row(gradient, critic->layout.starts[feature] + *mode++);
            for (int unit = 0; unit < gradient.columns; unit++)
                sums[unit] += slopes[unit];
        }
    }
    for (int input = 0; input < gradient.rows; input++)
        add_scaled(matrix_row(gradient, input), -critic->centre[input], totals, gradient.columns);
}

void critic_evaluate(const Critic *critic, CriticPass *pass)
{
    for (int layer = 0; layer < critic->layer_count; layer++) {
        if (is_gather(critic, layer)) {
            gather_forward(critic, pass);
            continue;
        }
        CriticLayer own = critic_layer(critic, critic->parameters, layer);
        Matrix inputs = layer_inputs(pass, layer);
        Matrix outputs = used_rows(pass, pass->outputs[layer]);
        if (layer > 0)
            relu_forward(inputs, LEAK);
        for (int row = 0; row < outputs.rows; row++)
            memcpy(matrix_row(outputs, row), own.biases, outputs.columns * sizeof(float));
        multiply(outputs, 1, inputs, own.weights, 1);
    }

    for (int row = 0; row < pass->row_count; row++)
        pass->slopes[critic->layer_count - 1].values[row] = 1;
    for (int layer = critic->layer_count - 1; layer > 0; layer--) {
        Matrix slopes = used_rows(pass, pass->slopes[layer - 1]);
        multiply(slopes, 1, used_rows(pass, pass->slopes[layer]),
                 transposed(critic_layer(critic, critic->parameters, layer).weights), 0);
        relu_backward(used_rows(pass, pass->outputs[layer - 1]), slopes, LEAK);
    }
}

static float row_square(Matrix matrix, int row)
{
    return dot(matrix_row(matrix, row), matrix_row(matrix, row), matrix.columns);
}

/* A layer's gradient is the outer product of (input, 1) and the slopes, so their norms multiply. */
void critic_gradient_norms(const Critic *critic, const CriticPass *pass, float *norms)
{
    /* In doubles, since these sums nearly cancel when many features are almost constant. */
    double centre_square = 0;
    for (int i = 0; i < layout_width(critic->layout); i++)
        centre_square += (double)critic->centre[i] * critic->centre[i];
    const uint8_t *mode = pass->modes;
    for (int row = 0; row < pass->row_count; row++) {
        double input_square = centre_square;
        for (int feature = 0; feature < critic->layout.feature_count; feature++)
            input_square += 1 - 2.0 * critic->centre[critic->layout.starts[feature] + *mode++];
        double square = 0;
        for (int layer = 0; layer < critic->layer_count; layer++) {
            square += (input_square + 1) * row_square(pass->slopes[layer], row);
            input_square = row_square(pass->outputs[layer], row);
        }
        norms[row] = (float)sqrt(square);
    }
}

VECTORISED void critic_scale_rows(const Critic *critic, CriticPass *pass, const float *factors)
{
    for (int layer = 0; layer < critic->layer_count; layer++) {
        for (int row = 0; row < pass->row_count; row++) {
            float *slopes = matrix_row(pass->slopes[layer], row);
            float factor = factors[row];
            for (int unit = 0; unit < critic->widths[layer]; unit++)
                slopes[unit] *= factor;
        }
    }
}

void critic_add_gradient(const Critic *critic, const CriticPass *pass, float *gradient)
{
    for (int layer = 0; layer < critic->layer_count; layer++) {
        CriticLayer sums = critic_layer(critic, gradient, layer);
        Matrix slopes = used_rows(pass, pass->slopes[layer]);
        float *totals = is_gather(critic, layer)
                            ? memset(pass->scratch, 0, slopes.columns * sizeof(float))
                            : sums.biases;
        for (int row = 0; row < slopes.rows; row++)
            add_scaled(totals, 1, matrix_row(slopes, row), slopes.columns);
        if (is_gather(critic, layer)) {
            add_scaled(sums.biases, 1, totals, slopes.columns);
            gather_backward(critic, pass, totals, sums.weights);
        } else {
            multiply(sums.weights, 1, transposed(layer_inputs(pass, layer)), slopes, 1);
        }
    }
}

void critic_add_input_gradients(const Critic *critic, const CriticPass *pass, Matrix gradients)
{
    multiply(gradients, 1, critic_layer(critic, critic->parameters, 0).weights,
             transposed(used_rows(pass, pass->slopes[0])), 1);
}

void critic_differentiate_inputs(const Critic *critic, CriticPass *pass)
{
    multiply(layer_inputs(pass, 0), 1, used_rows(pass, pass->slopes[0]),
             transposed(critic_layer(critic, critic->parameters, 0).weights), 0);
}

/*
 * The critic is linear around each row. So the penalty changes as the score's derivative along a
 * fixed tangent does, and each layer's gradient is the outer product of tangent and slopes.
 */
double critic_add_penalty(const Critic *critic, CriticPass *pass, float weight, float *gradient)
{
    critic_differentiate_inputs(critic, pass);
    Matrix tangents = layer_inputs(pass, 0);
    double penalty = 0;
    for (int row = 0; row < tangents.rows; row++) {
        float steepness = sqrtf(row_square(tangents, row) + 1e-12F);
        penalty += weight * (steepness - 1) * (steepness - 1);
        scale_vector(matrix_row(tangents, row), 2 * weight * (steepness - 1) / steepness,
                     tangents.columns);
    }
    for (int layer = 0; layer < critic->layer_count; layer++) {
        Matrix slopes = used_rows(pass, pass->slopes[layer]);
        multiply(critic_layer(critic, gradient, layer).weights, 1, transposed(tangents), slopes, 1);
        multiply(slopes, 1, tangents, critic_layer(critic, critic->parameters, layer).weights, 0);
        relu_backward(used_rows(pass, pass->outputs[layer]), slopes, LEAK);
        tangents = slopes;
    }
    return penalty;
}
