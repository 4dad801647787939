/* Holds the mixture to a prior, by the likelihood that it gives the prior's rows. */
#pragma once

#include "marginals/prior.h"
#include "methods/gan/mixture.h"

typedef struct LikelihoodTerm LikelihoodTerm;

LikelihoodTerm *likelihood_term_new(const Mixture *mixture, const PriorRows *prior);

/* Before each step. `progress` runs from 0 to below 1. */
void likelihood_next_batch(LikelihoodTerm *term, const Mixture *mixture, double progress);

/* The prior's worth, times the batch's mean negative log likelihood. */
LossTerm likelihood_loss(LikelihoodTerm *term);
