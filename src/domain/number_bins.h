/* The fine histogram inside a number feature's modes. */
#pragma once

#include "domain/step_mix.h"

/* Gives the domain's ordered modes, whose counts are set, the bins for their segments. */
void add_number_bins(Domain *domain, const RangeTree *tree, const int *mode_of_segment,
                     const StepMix *steps);
