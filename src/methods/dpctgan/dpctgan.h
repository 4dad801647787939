/* The default method's fit, for methods that build on it. */
#pragma once

#include "methods/gan/mixture.h"

/* Spends all that the curator has left. Has at most this many points, or else one slice. */
Mixture *dpctgan_mixture(const Training *training, int max_points);

/* [mode]: the best estimate from all that was measured. */
float *measured_shares(const Training *training);
