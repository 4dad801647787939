/* The fine histogram inside a number feature's modes. */
#pragma once

#include "domain/grains.h"

/* Gives the domain's ordered modes, whose counts are set, the bins for their tips. */
void add_number_bins(Domain *domain, const RangeTree *tree, const int *mode_of_tip,
                     const GrainMix *grains);
