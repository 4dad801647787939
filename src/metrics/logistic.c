#include "metrics/logistic.h"

#include <math.h>

#include "base/common.h"
#include "nn/lbfgs.h"
#include "nn/vectors.h"

#define MAX_EVALUATIONS 220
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

/* Of the penalised loss, divided by the number of rows. */
static bool mean_gradient(void *context, const float *parameters, float *gradient, float *scales)
{
    const Problem *problem = context;
    int width = problem->features.columns, rows = problem->features.rows;
    for (int i = 0; i < problem->size; i++)
        gradient[i] = i % (width + 1) == width ? 0 : parameters[i];
    for (int row = 0; row < rows; row++) {
        const float *features = matrix_row(problem->features, row);
        float errors[MAX_CLASSES], *of_class = gradient;
        predict_row(problem, parameters, features, errors);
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
    return sqrtf(dot(gradient, gradient, problem->size)) <= GRADIENT_TOLERANCE;
}

Matrix learn_logistic(const Examples *training, Matrix test, double *importance)
{
    int width = training->features.columns, first_scored = training->class_count == 2;
    Problem problem = {standardised(training->features, training->features), training->classes,
                       training->class_count, first_scored,
                       (training->class_count - first_scored) * (width + 1)};
    float *parameters = ALLOCATE(float, problem.size);
    lbfgs_minimise(mean_gradient, &problem, parameters, problem.size, MAX_EVALUATIONS);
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
