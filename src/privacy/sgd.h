/* DP-SGD (Abadi et al., 2016) for the critic, under the logistic loss. */
#pragma once

#include "nn/critic.h"
#include "privacy/curator.h"

/*
 * Adds to `sum` each evaluated row's gradient of the loss, scaled by 1 / clip and then clipped to
 * norm 1, times its weight. Generated rows take the same path, so that clipping biases neither
 * side.
 */
void add_clipped_gradients(const Critic *critic, CriticPass *pass, bool is_real, float clip,
                           const float *weights, float *sum);

/* The weight that each real row gets, so that all the rows of a unit stay within the clip. */
float real_row_weight(const Curator *curator);

/* Holds real rows between steps. */
typedef struct SgdState SgdState;
SgdState *sgd_open(Curator *curator, const Critic *critic);

/* One step: sets `sum` to the noisy sum of the clipped gradients of a Poisson batch of units. */
void measure_gradient(SgdState *state, float clip, float *sum);
