/* ADS-GAN's reward for moving away from the real row that a point is conditioned on. */
#pragma once

#include "methods/gan/mixture.h"

/*
 * Minus `lambda` times the mean, over the first slice, of the root of the expected squared
 * distance. Each feature weighs the inverse of its entropy.
 */
LossTerm distance_loss(const Mixture *mixture, double lambda);
