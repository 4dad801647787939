/* Classifiers, and what may be done to their training rows. */
#pragma once

#include "base/blas.h"

#define MAX_CLASSES 32

typedef struct Examples {
    Matrix features;
    int *classes; /* [row] */
    int class_count;
} Examples;

/*
 * Trains, and returns [test row][class] probabilities. Unless `importance` is NULL, adds to it how
 * much each feature was used, and there need be no test rows.
 */
typedef Matrix (*Learner)(const Examples *training, Matrix test, double *importance);

/* Multinomial, on standardised features, with a penalty of half the squared weights. */
Matrix learn_logistic(const Examples *training, Matrix test, double *importance);

/* 100 full-depth Gini trees on bootstrap samples, trying the square root of the features a split.
 */
Matrix learn_forest(const Examples *training, Matrix test, double *importance);

/* A copy in which smaller classes are filled up by interpolation (Chawla et al., 2002). */
Examples balance_by_smote(const Examples *training);

/* A copy of `features` in the units in which `fitted` has mean 0 and variance 1. */
Matrix standardised(Matrix features, Matrix fitted);

void examples_release(Examples *examples);
