/*
 * Embeds each feature by its leading contrasts: trends across ordered modes, and the commonest of
 * the others. They are uncorrelated with mean zero, so a product of two measures dependence only.
 */
#pragma once

#include "methods/method.h"
#include "privacy/moments.h"

/* As many contrasts as can be told from this noise, which is per unit of sensitivity. */
Embedding embed_features(const Training *training, double noise);
