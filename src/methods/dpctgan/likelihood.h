/* Holds the mixture to a prior, by the likelihood that it gives the prior's rows. */
#pragma once

#include "marginals/prior.h"
#include "methods/gan/mixture.h"

/* The loss is the prior's worth times the mean negative log likelihood. Keeps all its arguments. */
LossTerm likelihood_loss(const Mixture *mixture, const PriorRows *prior, Random *random);
