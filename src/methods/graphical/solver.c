#include "methods/graphical/solver.h"

#include <math.h>

#include "base/common.h"
#include "nn/lbfgs.h"

/* Done when the mean squared gradient is this small, in units of the slack. */
#define TOLERANCE 1e-4F

typedef struct Problem {
    Field *field;
    const Objective *objective;
} Problem;

static bool dual_gradient(void *context, const float *potentials, float *gradient, float *scales)
{
    const Problem *problem = context;
    const Objective *objective = problem->objective;
    field_propagate(problem->field, potentials);
    int length = problem->field->term_cells;
    float rows = (float)objective->rows, size = 0;
#pragma omp simd reduction(+ : size)
    for (int i = 0; i < length; i++) {
        float fitted = rows * problem->field->probabilities[i];
        float count = objective->counts[i], slack = objective->slacks[i];
        gradient[i] = fitted - count + slack * (potentials[i] - objective->prior[i]);
        scales[i] = 1 / (GREATER(fitted, fabsf(count)) + slack);
        size += gradient[i] * gradient[i] / (slack * slack);
    }
    return !(size > TOLERANCE * (float)length);
}

void solve(Field *field, const Objective *objective, float *potentials, int passes)
{
    lbfgs_minimise(dual_gradient, &(Problem){field, objective}, potentials, field->term_cells,
                   passes);
}
