/*
 * Layers, as pairs of a forward and a backward pass. Activations are [unit][example], so that
 * elementwise work runs along rows. A backward pass adds to the gradients of the parameters.
 */
#pragma once

#include "base/random.h"
#include "nn/codes.h"

#define MAX_EXAMPLES 256

void fill_normal(Matrix weights, double deviation, Random *random);

/* Weights are [output][input]. An input that is always 1 gives biases. */
void linear_forward(Matrix outputs, Matrix weights, Matrix inputs);
/* Adds to the inputs' gradients too. */
void linear_backward(Matrix output_gradients, Matrix weights, Matrix inputs,
                     Matrix weight_gradients, Matrix input_gradients);

/* Leaky ReLU, in place, on activations of any layout. A leak of 0 is the plain one. */
void relu_forward(Matrix values, float leak);
void relu_backward(Matrix outputs, Matrix gradients, float leak);

/* In place, over each feature's modes. */
void softmax_forward(Layout layout, Matrix logits);
void softmax_backward(Layout layout, Matrix probabilities, Matrix gradients);

/* Adds to each example the rows of `table` that its `per_example` indexes name. */
void embedding_forward(Matrix outputs, Matrix table, const int *indexes, int per_example);
void embedding_backward(Matrix output_gradients, Matrix table_gradients, const int *indexes,
                        int per_example);

/* Each mode's code times its feature's coefficients, added to [mode][example]. No parameters. */
void codes_to_modes(const Codes *codes, Matrix coefficients, Matrix modes);
/* Its transpose, and so its backward pass. Of probabilities, it gives the mean codes. */
void modes_to_codes(const Codes *codes, Matrix modes, Matrix coefficients);
