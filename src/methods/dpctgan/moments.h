/* Holds the mixture to one noisy matrix of second moments across all features. */
#pragma once

#include "methods/gan/mixture.h"

typedef struct MomentsTerm MomentsTerm;

/* Embeds each feature in as many dimensions as the noise can bear, and pays for the measurement. */
MomentsTerm *moments_term_new(const Mixture *mixture, const Training *training, double cost);

/* Estimates, on generated rows, what clipping took from the measurement, and adds it back. */
void moments_undo_clipping(MomentsTerm *term, const Mixture *mixture, Random *random);

/* The mean squared correlation of the features' first contrasts; `usual` as far as noise hides it.
 */
double moments_strength(const MomentsTerm *term, const Mixture *mixture, double usual);

LossTerm moments_loss(MomentsTerm *term);
