/* The critic's training, and the loss that it gives the generator. */
#pragma once

#include "methods/gan/mixture.h"

typedef struct Adversary Adversary;

Adversary *adversary_new(const Mixture *mixture, const Training *training, Random *random);

/* One step of the critic, against one generated row per latent point. */
void adversary_step(Adversary *adversary, const Mixture *mixture);

/* Rewards the generator for the critic's scores: by `strength` where the critic is sure. */
LossTerm adversary_loss(Adversary *adversary, float strength);
