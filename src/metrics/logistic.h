/* Logistic regression, fitted by L-BFGS (Nocedal, 1980). */
#pragma once

#include "metrics/examples.h"

/* A Learner. Multinomial, on standardised features, with a penalty of half the squared weights. */
Matrix learn_logistic(const Examples *training, Matrix test, double *importance);
