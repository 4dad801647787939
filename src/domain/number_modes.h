/* From a finished tree of ranges to the modes that methods model. */
#pragma once

#include "domain/step_mix.h"

/* Also codes the feature by those modes. */
Domain make_number_modes(const Survey *survey, const RangeTree *tree, const StepMix *steps);
