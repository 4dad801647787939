/*
 * A price on dependence: the mixture's Kullback-Leibler divergence from independent features. It
 * makes the generator add no structure that the measurements do not ask for, as a maximum-entropy
 * model would.
 */
#pragma once

#include "methods/gan/mixture.h"

/* The loss and its gradient are estimated on generated rows, and renewed in turns. The price may
 * move. */
LossTerm dependence_loss(const Mixture *mixture, const float *price, Random *random);
