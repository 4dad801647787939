#include "nn/layers.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

/* No logit falls further below its feature's largest, so products of several stay normal floats. */
#define LOGIT_RANGE 18.F

void fill_normal(Matrix weights, double deviation, Random *random)
{
    for (int row = 0; row < weights.rows; row++)
        for (int column = 0; column < weights.columns; column++)
            matrix_row(weights, row)[column] = (float)(deviation * random_normal(random));
}

void linear_forward(Matrix outputs, Matrix weights, Matrix inputs)
{
    multiply(outputs, 1, weights, inputs, 0);
}

void linear_backward(Matrix output_gradients, Matrix weights, Matrix inputs,
                     Matrix weight_gradients, Matrix input_gradients)
{
    multiply(weight_gradients, 1, output_gradients, transposed(inputs), 1);
    multiply(input_gradients, 1, transposed(weights), output_gradients, 1);
}

void relu_forward(Matrix values, float leak)
{
    relu_backward(values, values, leak);
}

VECTORISED void relu_backward(Matrix outputs, Matrix gradients, float leak)
{
    for (int row = 0; row < outputs.rows; row++) {
        const float *output = matrix_row(outputs, row);
        float *gradient = matrix_row(gradients, row);
#pragma omp simd
        for (int i = 0; i < outputs.columns; i++)
            gradient[i] *= output[i] > 0 ? 1 : leak;
    }
}

VECTORISED static void softmax(Matrix logits)
{
    int examples = logits.columns;
    float largest[MAX_EXAMPLES];
    float total[MAX_EXAMPLES] = {0};
    memcpy(largest, logits.values, examples * sizeof(float));
    for (int mode = 1; mode < logits.rows; mode++) {
        const float *values = matrix_row(logits, mode);
        for (int i = 0; i < examples; i++)
            largest[i] = GREATER(largest[i], values[i]);
    }
    for (int mode = 0; mode < logits.rows; mode++) {
        float *values = matrix_row(logits, mode);
        for (int i = 0; i < examples; i++) {
            values[i] = fast_exp(GREATER(values[i] - largest[i], -LOGIT_RANGE));
            total[i] += values[i];
        }
    }
    for (int i = 0; i < examples; i++)
        total[i] = 1 / total[i];
    for (int mode = 0; mode < logits.rows; mode++) {
        float *values = matrix_row(logits, mode);
        for (int i = 0; i < examples; i++)
            values[i] *= total[i];
    }
}

void softmax_forward(Layout layout, Matrix logits)
{
    for (int feature = 0; feature < layout.feature_count; feature++)
        softmax(layout_rows(layout, logits, feature));
}

VECTORISED void softmax_backward(Layout layout, Matrix probabilities, Matrix gradients)
{
    int examples = probabilities.columns;
    for (const int *start = layout.starts; start < layout.starts + layout.feature_count; start++) {
        float mean[MAX_EXAMPLES] = {0};
        for (int mode = start[0]; mode < start[1]; mode++)
            add_product(mean, matrix_row(probabilities, mode), matrix_row(gradients, mode),
                        examples);
        for (int mode = start[0]; mode < start[1]; mode++) {
            const float *restrict probability = matrix_row(probabilities, mode);
            float *restrict gradient = matrix_row(gradients, mode);
            for (int i = 0; i < examples; i++)
                gradient[i] = probability[i] * (gradient[i] - mean[i]);
        }
    }
}

void embedding_forward(Matrix outputs, Matrix table, const int *indexes, int per_example)
{
    for (int i = 0; i < outputs.columns * per_example; i++)
        for (int unit = 0; unit < outputs.rows; unit++)
            matrix_row(outputs, unit)[i / per_example] += matrix_row(table, indexes[i])[unit];
}

void embedding_backward(Matrix output_gradients, Matrix table_gradients, const int *indexes,
                        int per_example)
{
    for (int i = 0; i < output_gradients.columns * per_example; i++)
        for (int unit = 0; unit < output_gradients.rows; unit++)
            matrix_row(table_gradients, indexes[i])[unit] +=
                matrix_row(output_gradients, unit)[i / per_example];
}

void codes_to_modes(const Codes *codes, Matrix coefficients, Matrix modes)
{
    for (int feature = 0, first = 0; feature < codes->blocks.feature_count; feature++) {
        Matrix table = codes->tables[feature];
        if (table.columns > 0)
            multiply(matrix_rows(modes, first, table.rows), 1, table,
                     layout_rows(codes->blocks, coefficients, feature), 1);
        first += table.rows;
    }
}

void modes_to_codes(const Codes *codes, Matrix modes, Matrix coefficients)
{
    for (int feature = 0, first = 0; feature < codes->blocks.feature_count; feature++) {
        Matrix table = codes->tables[feature];
        multiply(layout_rows(codes->blocks, coefficients, feature), 1, transposed(table),
                 matrix_rows(modes, first, table.rows), 0);
        first += table.rows;
    }
}
