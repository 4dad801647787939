/* The critic that DP-SGD trains, and the loss that it gives the generator. */
#pragma once

#include "methods/gan/mixture.h"

typedef struct PrivateCritic PrivateCritic;

PrivateCritic *private_critic_new(const Mixture *mixture, const Training *training, Random *random);

/* One of the planned steps, against rows drawn from the mixture as last evaluated. */
void private_critic_step(PrivateCritic *critic, const Mixture *mixture);

/* Sets how much each feature sways the critic: the spread of its first weights, squared. */
void private_critic_attention(const PrivateCritic *critic, float *attention);

/* Rewards the generator for scores that stand out from the critic's noise. */
LossTerm private_critic_loss(PrivateCritic *critic);
