/*
 * Fits a field to noisy counts. It minimises
 *
 *     sum over cells of (fitted - count)^2 / (2 slack)  +  rows * KL(field, field at the prior),
 *
 * the weighted least squares of McKenna et al. (2019) with a light pull toward the prior. The pull
 * makes the dual problem, in the potentials, smooth and strictly convex, so L-BFGS can solve it.
 */
#pragma once

#include "methods/graphical/field.h"

/* Flat vectors over the field's terms. */
typedef struct Objective {
    double rows;
    float *counts;
    float *slacks; /* positive, and proportional to the variances of the counts */
    float *prior;
} Objective;

/* Improves the potentials in about `passes` propagations, and leaves the field propagated. */
void solve(Field *field, const Objective *objective, float *potentials, int passes);
