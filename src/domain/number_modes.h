/* Groups a number feature's segments and exact values into modes. */
#pragma once

#include "domain/ranges.h"
#include "domain/step_mix.h"

/* Also codes the feature. */
Domain make_number_modes(const Survey *survey, const RangeTree *tree, const StepMix *steps);
