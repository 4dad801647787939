/* L-BFGS (Nocedal, 1980) for smooth convex functions. It needs their gradients only. */
#pragma once

#include <stdbool.h>

/*
 * Sets the gradient at the point, and returns whether that is close enough to the minimum. It may
 * also set `scales`, which start at 1, to roughly the inverse of the Hessian's diagonal.
 */
typedef bool (*Gradient)(void *context, const float *point, float *gradient, float *scales);

/*
 * Improves the point in about this many evaluations, the last of which is at the result. No
 * coordinate moves by more than a few units in a step, so they should be on the scale of logits.
 */
void lbfgs_minimise(Gradient function, void *context, float *point, int length, int evaluations);
