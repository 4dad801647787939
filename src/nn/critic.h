/*
 * The critic: a leaky-ReLU MLP that scores one row. Nothing in it couples rows. A row is either
 * centred one-hot, given as one mode per feature so that the first layer is a gather, or dense.
 */
#pragma once

#include "base/blas.h"
#include "base/random.h"
#include "nn/layout.h"

#define MAX_CRITIC_LAYERS 4
#define MAX_PASS_ROWS 256

typedef struct Critic {
    Layout layout;
    const float *centre; /* [mode], subtracted from each one-hot row */
    int layer_count;
    int widths[MAX_CRITIC_LAYERS + 1];
    int dense_width; /* if positive, rows are dense, and there is no layout or centre */

    /* Set by critic_initialise, which also appends the score as a last layer of width 1. */
    int parameter_count;
    float *parameters;
} Critic;

/* Views of a flat vector of parameters, or of their gradient. */
typedef struct CriticLayer {
    Matrix weights; /* [input][output] */
    float *biases;
} CriticLayer;

typedef struct CriticPass {
    int row_count;  /* at most MAX_PASS_ROWS */
    uint8_t *modes; /* [row][feature] */
    Matrix inputs;  /* [row][input] instead, if rows are dense */
    /* [row][unit] of each layer: its outputs, and the score's gradient by its sums. */
    Matrix outputs[MAX_CRITIC_LAYERS + 1], slopes[MAX_CRITIC_LAYERS + 1];
    float *scores;
    float *scratch;
} CriticPass;

void critic_initialise(Critic *critic, Random *random);
CriticLayer critic_layer(const Critic *critic, float *flat, int layer);
CriticPass critic_pass_new(const Critic *critic);

/* Sets the outputs, scores and slopes. */
void critic_evaluate(const Critic *critic, CriticPass *pass);

/* The L2 norm of each score's gradient by all parameters, without building it. One-hot only. */
void critic_gradient_norms(const Critic *critic, const CriticPass *pass, float *norms);

/* Multiplies each row's slopes by the derivative of the loss by its score. */
void critic_scale_rows(const Critic *critic, CriticPass *pass, const float *factors);

/* Adds the sum of the rows' gradients by the parameters to `gradient`. */
void critic_add_gradient(const Critic *critic, const CriticPass *pass, float *gradient);

/* Adds each row's gradient by its one-hot input to a column of `gradients`, [mode][row]. */
void critic_add_input_gradients(const Critic *critic, const CriticPass *pass, Matrix gradients);

/* Replaces each dense row by the gradient by that row. */
void critic_differentiate_inputs(const Critic *critic, CriticPass *pass);

/*
 * The gradient penalty (Gulrajani et al., 2017) of evaluated dense rows: `weight` times the sum of
 * (the score's steepness - 1)^2. Returns it, adds its gradient to `gradient`, and spoils the pass.
 */
double critic_add_penalty(const Critic *critic, CriticPass *pass, float weight, float *gradient);
