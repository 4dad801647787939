#include "methods/graphical/solver.h"

#include <math.h>

#include "base/common.h"
#include "nn/vectors.h"

#define HISTORY 12
/* No potential moves further in one step. */
#define MAX_MOVE 3.0F
/* A step is cut back if the slope turns upward by more than this share of its size at the start. */
#define MAX_OVERSHOOT 0.7F
/* Done when the mean squared gradient is this small, in units of the slack. */
#define TOLERANCE 1e-4F

typedef struct Solver {
    Field *field;
    const Objective *objective;
    int length, passes_left;
    float *potentials, *gradient, *direction;
    float *scales; /* roughly the inverse of the Hessian's diagonal */
    /* Rings of the latest steps and the changes of gradient that they caused. */
    Matrix steps, changes;
    float curvatures[HISTORY];
    int remembered;
    float step_scale;
} Solver;

/* Returns the size of the gradient. */
static float evaluate(Solver *solver)
{
    const Objective *objective = solver->objective;
    field_propagate(solver->field, solver->potentials);
    solver->passes_left--;
    float rows = (float)objective->rows, size = 0;
#pragma omp simd reduction(+ : size)
    for (int i = 0; i < solver->length; i++) {
        float fitted = rows * solver->field->probabilities[i];
        float count = objective->counts[i], slack = objective->slacks[i];
        float gradient = fitted - count + slack * (solver->potentials[i] - objective->prior[i]);
        solver->gradient[i] = gradient;
        solver->scales[i] = 1 / (GREATER(fitted, fabsf(count)) + slack);
        size += gradient * gradient / (slack * slack);
    }
    return size / (float)solver->length;
}

/* The two-loop recursion (Nocedal, 1980). */
static void choose_direction(Solver *solver)
{
    int length = solver->length, oldest = GREATER(solver->remembered - HISTORY, 0);
    float *direction = solver->direction, weights[HISTORY];
    for (int i = 0; i < length; i++)
        direction[i] = -solver->gradient[i];
    for (int age = solver->remembered - 1; age >= oldest; age--) {
        int k = age % HISTORY;
        weights[k] = dot(matrix_row(solver->steps, k), direction, length) / solver->curvatures[k];
        add_scaled(direction, -weights[k], matrix_row(solver->changes, k), length);
    }
    for (int i = 0; i < length; i++)
        direction[i] *= solver->step_scale * solver->scales[i];
    for (int age = oldest; age < solver->remembered; age++) {
        int k = age % HISTORY;
        float back = dot(matrix_row(solver->changes, k), direction, length) / solver->curvatures[k];
        add_scaled(direction, weights[k] - back, matrix_row(solver->steps, k), length);
    }
}

/* `change` holds the gradient from before the step. */
static void remember(Solver *solver, float distance, float *change)
{
    int k = solver->remembered % HISTORY;
    float *step = matrix_row(solver->steps, k), spread = 0;
#pragma omp simd reduction(+ : spread)
    for (int i = 0; i < solver->length; i++) {
        step[i] = distance * solver->direction[i];
        change[i] = solver->gradient[i] - change[i];
        spread += change[i] * change[i] * solver->scales[i];
    }
    solver->curvatures[k] = dot(step, change, solver->length);
    /* The problem is convex, so only rounding can make the curvature vanish. */
    if (solver->curvatures[k] > 0 && spread > 0) {
        solver->step_scale = solver->curvatures[k] / spread;
        solver->remembered++;
    } else {
        solver->remembered = 0;
    }
}

/* Searches by slopes alone, because floats lose the small changes in the objective itself. */
static float take_step(Solver *solver)
{
    int length = solver->length;
    choose_direction(solver);
    float descent = -dot(solver->gradient, solver->direction, length), longest = 0;
    if (!(descent > 0))
        return 0;
    for (int i = 0; i < length; i++)
        longest = GREATER(fabsf(solver->direction[i]), longest);
    float *change = matrix_row(solver->changes, solver->remembered % HISTORY);
    memcpy(change, solver->gradient, length * sizeof(float));

    float distance = fminf(1, MAX_MOVE / longest), moved = 0, size;
    for (int attempt = 0; attempt < 8; attempt++) {
        add_scaled(solver->potentials, distance - moved, solver->direction, length);
        moved = distance;
        size = evaluate(solver);
        float ascent = dot(solver->gradient, solver->direction, length);
        if (ascent <= MAX_OVERSHOOT * descent)
            break;
        distance *= fmaxf(descent / (descent + ascent), 0.1F);
    }
    remember(solver, moved, change);
    return size;
}

void solve(Field *field, const Objective *objective, float *potentials, int passes)
{
    int length = field->term_cells;
    Matrix space = matrix_new(2 * HISTORY + 3, length);
    Solver solver = {
        .field = field,
        .objective = objective,
        .length = length,
        .passes_left = passes,
        .potentials = potentials,
        .steps = matrix_rows(space, 0, HISTORY),
        .changes = matrix_rows(space, HISTORY, HISTORY),
        .gradient = matrix_row(space, 2 * HISTORY),
        .direction = matrix_row(space, 2 * HISTORY + 1),
        .scales = matrix_row(space, 2 * HISTORY + 2),
        .step_scale = 0.5F,
    };
    float size = evaluate(&solver);
    while (size > TOLERANCE && solver.passes_left > 0)
        size = take_step(&solver);
    deallocate(space.values);
}
