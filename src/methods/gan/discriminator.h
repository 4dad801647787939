/*
 * The critic of the GANs that draw fresh points, on rows as Codes. It learns from real rows, or as
 * PATE's student from generated rows and the teachers' votes on them.
 */
#pragma once

#include "methods/gan/draws.h"

typedef struct Discriminator Discriminator;

/* A student spends all that the curator has left over this many steps. */
Discriminator *discriminator_new(const Recipe *recipe, const Training *training, Draws *draws,
                                 int steps);

/* One step, against rows drawn from the mixture as last evaluated. */
void discriminator_step(Discriminator *discriminator, const Mixture *mixture);

/* The generator's loss: the mean score negated, or the non-saturating logistic loss. */
LossTerm discriminator_loss(Discriminator *discriminator);
