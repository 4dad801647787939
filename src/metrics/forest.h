/* A random forest (Breiman, 2001). */
#pragma once

#include "metrics/examples.h"

/* A Learner. 100 full-depth Gini trees; each split tries the square root of the features. */
Matrix learn_forest(const Examples *training, Matrix test, double *importance);
