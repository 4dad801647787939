/* The critic's logistic loss, with each row's gradient clipped. */
#pragma once

#include "nn/critic.h"
#include "privacy/sgd.h"

/* For DP-SGD, which shows it real rows. */
SgdNetwork critic_on_real_rows(const Critic *critic);

/*
 * Adds to `sum` each evaluated row's gradient, clipped as DP-SGD would, times its weight. Generated
 * rows need this so that clipping biases neither side.
 */
void add_clipped_gradients(const Critic *critic, CriticPass *pass, bool is_real, float clip,
                           const float *weights, float *sum);
