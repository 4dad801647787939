/* What a replica changes inside a feature's modes. Shares and noise are fractions of the rows. */
#pragma once

#include "base/random.h"
#include "domain/domain.h"
#include "domain/feature.h"

/* For a change that may decide an answer alone: a few replicas then show its size exactly. */
static inline double random_sign(Random *random)
{
    return random_bits(random) & 1 ? 1 : -1;
}

/* Log-normal, so that a count which the noise swamps stays positive, and zero stays zero. */
double add_noise(double count, double deviation, Random *random);

/* Makes them sum to 1. */
void normalise_shares(double *shares, int count);

/* Gives the domain bins of its own, and adds to its modes' shares the rows that it may lack. */
void vary_domain(Domain *domain, const Feature *feature, double *shares, double noise,
                 Random *random);
