/*
 * CTGAN's generator (Xu et al., 2019): a residual MLP from noise and a condition to one softmax per
 * feature. Each layer reads the input and all earlier layers. An example is called a point.
 */
#pragma once

#include "nn/layers.h"

#define MAX_GENERATOR_LAYERS 4

typedef struct Generator {
    Layout layout;
    int noise_width;
    /* A condition is `conditions_per_point` indexes below `condition_count`, which may be 0. */
    int condition_count, conditions_per_point;
    /* If set, the outputs are coefficients: a logit is their product with its mode's code. */
    const Codes *codes;
    int layer_count;
    int widths[MAX_GENERATOR_LAYERS];

    /* Set by generator_initialise. */
    int unit_count; /* a constant 1, the input, then each layer */
    int parameter_count;
    float *parameters;
} Generator;

/* Views of a flat vector of parameters, or of their gradient. */
typedef struct GeneratorWeights {
    Matrix embedding;                    /* [condition][noise_width], added to the noise */
    Matrix layers[MAX_GENERATOR_LAYERS]; /* [width][units before the layer] */
    Matrix output;                       /* [mode or coefficient][unit] */
    Matrix mode_biases;                  /* [mode][1] */
} GeneratorWeights;

/* Of at most MAX_EXAMPLES points. */
typedef struct GeneratorPass {
    Matrix noise;    /* [noise_width][point] */
    int *conditions; /* [point][conditions_per_point] */
    Matrix offsets;  /* [mode][point], added to the logits */
    Matrix units, unit_gradients;
    Matrix coefficients;  /* with codes; the backward pass leaves their gradients here */
    Matrix probabilities; /* [mode][point] */
    /* Of the loss by the probabilities. The backward pass leaves those by the logits. */
    Matrix mode_gradients;
} GeneratorPass;

/* Starts close to independent features with these shares of each mode. */
void generator_initialise(Generator *generator, const float *shares, Random *random);

GeneratorWeights generator_weights(const Generator *generator, float *flat);

void generator_forward(const Generator *generator, const GeneratorPass *pass);
/* Adds to `gradient`, which has the layout of the parameters. */
void generator_backward(const Generator *generator, const GeneratorPass *pass, float *gradient);
