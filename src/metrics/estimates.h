/*
 * How far a model is from its source, judged by the noisy marginals that its training paid for.
 * No real row is read, so the figures are as private as the model.
 */
#pragma once

#include "metrics/scores.h"
#include "model/model.h"

/*
 * `estimated_error` for each learnt column, and then `estimated_pair_error` for each measured pair
 * that is strongly related, worst first. Both are total variation distances.
 */
Scores estimate_errors(const Model *model);
