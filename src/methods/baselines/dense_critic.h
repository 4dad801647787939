/*
 * The critic of the GANs that draw fresh points, on rows as Codes. It learns from real rows, or as
 * PATE's student from generated rows and the teachers' votes on them.
 */
#pragma once

#include "methods/baselines/conditions.h"

typedef struct DenseCritic DenseCritic;

/* A student spends all that the curator has left over this many steps. */
DenseCritic *dense_critic_new(const Recipe *recipe, const Training *training,
                              Conditions *conditions, int steps);

/* One step, against rows drawn from the mixture as last evaluated. */
void dense_critic_step(DenseCritic *critic, const Mixture *mixture);

/* The generator's loss: the mean score negated, or the non-saturating logistic loss. */
LossTerm dense_critic_loss(DenseCritic *critic);
