#include "metrics/logistic.h"

#include <math.h>

#include "base/common.h"
#include "nn/vectors.h"

#define MAX_ITERATIONS 200
#define MAX_HALVINGS 20
#define REMEMBERED_STEPS 10
#define GRADIENT_TOLERANCE 3e-4F

typedef struct Problem {
    Matrix features;
    const int *classes;
    int class_count;
    /* Of two classes only the second gets a score. Parameters are [scored class][feature, bias]. */
    int first_scored, size;
} Problem;

static void predict_row(const Problem *problem, const float *parameters, const float *row,
                        float *probabilities)
{
    int width = problem->features.columns;
    float highest = probabilities[0] = 0, total = 0;
    for (int class = problem->first_scored; class < problem->class_count; class ++) {
        probabilities[class] = dot(parameters, row, width) + parameters[width];
        highest = class == 0 ? probabilities[0] : GREATER(highest, probabilities[class]);
        parameters += width + 1;
    }
    for (int class = 0; class < problem->class_count; class ++)
        total += probabilities[class] = expf(GREATER(probabilities[class] - highest, -60));
    for (int class = 0; class < problem->class_count; class ++)
        probabilities[class] /= total;
}

/* The penalised loss and its gradient, each divided by the number of rows. */
static double mean_loss(const Problem *problem, const float *parameters, float *gradient)
{
    int width = problem->features.columns, rows = problem->features.rows;
    double loss = 0;
    for (int i = 0; i < problem->size; i++) {
        gradient[i] = i % (width + 1) == width ? 0 : parameters[i];
        loss += gradient[i] * gradient[i] / 2;
    }
    for (int row = 0; row < rows; row++) {
        const float *features = matrix_row(problem->features, row);
        float errors[MAX_CLASSES], *of_class = gradient;
        predict_row(problem, parameters, features, errors);
        loss -= logf(errors[problem->classes[row]]);
        errors[problem->classes[row]] -= 1;
        for (int class = problem->first_scored; class < problem->class_count; class ++) {
            add_scaled(of_class, errors[class], features, width);
            of_class[width] += errors[class];
            of_class += width + 1;
        }
    }
    for (int i = 0; i < problem->size; i++)
        gradient[i] /= rows;
    check_cancel();
    return loss / rows;
}

typedef struct History {
    Matrix steps, gradient_changes; /* rings */
    int count;
} History;

/* The gradient times the history's estimate of the inverse Hessian. */
static void newton_step(const History *history, const float *gradient, float *step)
{
    int size = history->steps.columns, oldest = GREATER(history->count - REMEMBERED_STEPS, 0);
    float shares[REMEMBERED_STEPS], curvatures[REMEMBERED_STEPS], scale = 1;
    memcpy(step, gradient, size * sizeof(float));
    for (int age = history->count - 1; age >= oldest; age--) {
        int slot = age % REMEMBERED_STEPS;
        const float *moved = matrix_row(history->steps, slot);
        const float *change = matrix_row(history->gradient_changes, slot);
        curvatures[slot] = dot(moved, change, size);
        shares[slot] = dot(moved, step, size) / curvatures[slot];
        add_scaled(step, -shares[slot], change, size);
        if (age == history->count - 1)
            scale = curvatures[slot] / dot(change, change, size);
    }
    for (int i = 0; i < size; i++)
        step[i] *= scale;
    for (int age = oldest; age < history->count; age++) {
        int slot = age % REMEMBERED_STEPS;
        float back =
            dot(matrix_row(history->gradient_changes, slot), step, size) / curvatures[slot];
        add_scaled(step, shares[slot] - back, matrix_row(history->steps, slot), size);
    }
}

static float *minimise(const Problem *problem)
{
    int size = problem->size;
    float *parameters = ALLOCATE(float, size);
    Matrix work = matrix_new(4 + 2 * REMEMBERED_STEPS, size);
    float *trial = matrix_row(work, 0), *step = matrix_row(work, 1);
    float *gradient = matrix_row(work, 2), *trial_gradient = matrix_row(work, 3);
    History history = {matrix_rows(work, 4, REMEMBERED_STEPS),
                       matrix_rows(work, 4 + REMEMBERED_STEPS, REMEMBERED_STEPS)};
    double loss = mean_loss(problem, parameters, gradient);
    while (history.count < MAX_ITERATIONS &&
           sqrtf(dot(gradient, gradient, size)) > GRADIENT_TOLERANCE) {
        newton_step(&history, gradient, step);
        double trial_loss = INFINITY;
        for (int halvings = 0; halvings < MAX_HALVINGS && !(trial_loss < loss); halvings++) {
            memcpy(trial, parameters, size * sizeof(float));
            add_scaled(trial, -ldexpf(1, -halvings), step, size);
            trial_loss = mean_loss(problem, trial, trial_gradient);
        }
        if (!(trial_loss < loss)) /* as far as single precision goes */
            break;
        loss = trial_loss;
        int slot = history.count++ % REMEMBERED_STEPS;
        for (int i = 0; i < size; i++) {
            matrix_row(history.steps, slot)[i] = trial[i] - parameters[i];
            matrix_row(history.gradient_changes, slot)[i] = trial_gradient[i] - gradient[i];
            parameters[i] = trial[i];
            gradient[i] = trial_gradient[i];
        }
    }
    deallocate(work.values);
    return parameters;
}

Matrix learn_logistic(const Examples *training, Matrix test, double *importance)
{
    int width = training->features.columns, first_scored = training->class_count == 2;
    Problem problem = {standardised(training->features, training->features), training->classes,
                       training->class_count, first_scored,
                       (training->class_count - first_scored) * (width + 1)};
    float *parameters = minimise(&problem);
    for (int i = 0; importance && i < problem.size; i++)
        if (i % (width + 1) < width)
            importance[i % (width + 1)] += parameters[i] * parameters[i];

    Matrix features = standardised(test, training->features);
    Matrix probabilities = matrix_new(test.rows, training->class_count);
    for (int row = 0; row < test.rows; row++)
        predict_row(&problem, parameters, matrix_row(features, row),
                    matrix_row(probabilities, row));
    deallocate(parameters);
    deallocate(features.values);
    deallocate(problem.features.values);
    return probabilities;
}
