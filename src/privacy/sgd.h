/* DP-SGD (Abadi et al., 2016), for any network that gives the norm of each example's gradient. */
#pragma once

#include "privacy/curator.h"

#define SGD_PASS_ROWS 256

/* These see real rows: they must not fail, couple one row to another, or keep what they saw. */
typedef struct SgdNetwork {
    void *state;
    int parameter_count;
    /* Sets the L2 norm of the loss's gradient on each of at most SGD_PASS_ROWS, [row][feature]. */
    void (*gradient_norms)(void *state, const uint8_t *modes, int row_count, float *norms);
    /* Adds those rows' gradients to `sum`, each times its factor. */
    void (*add_gradients)(void *state, const float *factors, float *sum);
} SgdNetwork;

/* Scales a gradient of this norm by 1 / clip, and further if that leaves it longer than 1. */
float clip_factor(float norm, float clip);

/* The weight that each real row gets, so that all the rows of a unit stay within the clip. */
float real_row_weight(const Curator *curator);

typedef struct Sgd Sgd;
Sgd *sgd_open(Curator *curator, SgdNetwork network);

/* One step: sets `sum` to the noisy sum of the clipped gradients of a Poisson batch of units. */
void measure_gradient(Sgd *sgd, float clip, float *sum);
