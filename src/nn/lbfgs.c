#include "nn/lbfgs.h"

#include <math.h>

#include "base/common.h"
#include "nn/vectors.h"

#define HISTORY 12
#define MAX_MOVE 3.0F
/* A step is cut back if the slope turns upward by more than this share of its size at the start. */
#define MAX_OVERSHOOT 0.7F
#define MAX_CUTS 8

typedef struct Search {
    Gradient function;
    void *context;
    int length, evaluations_left;
    float *point, *gradient, *direction, *scales;
    /* Rings of the latest steps and the changes of gradient that they caused. */
    Matrix steps, changes;
    float curvatures[HISTORY];
    int remembered;
    float step_scale;
} Search;

static bool evaluate(Search *search)
{
    search->evaluations_left--;
    return search->function(search->context, search->point, search->gradient, search->scales);
}

/* The two-loop recursion. */
static void choose_direction(Search *search)
{
    int length = search->length, oldest = GREATER(search->remembered - HISTORY, 0);
    float *direction = search->direction, weights[HISTORY];
    for (int i = 0; i < length; i++)
        direction[i] = -search->gradient[i];
    for (int age = search->remembered - 1; age >= oldest; age--) {
        int k = age % HISTORY;
        weights[k] = dot(matrix_row(search->steps, k), direction, length) / search->curvatures[k];
        add_scaled(direction, -weights[k], matrix_row(search->changes, k), length);
    }
    for (int i = 0; i < length; i++)
        direction[i] *= search->step_scale * search->scales[i];
    for (int age = oldest; age < search->remembered; age++) {
        int k = age % HISTORY;
        float back = dot(matrix_row(search->changes, k), direction, length) / search->curvatures[k];
        add_scaled(direction, weights[k] - back, matrix_row(search->steps, k), length);
    }
}

/* `change` holds the gradient from before the step. */
static void remember(Search *search, float distance, float *change)
{
    int k = search->remembered % HISTORY;
    float *step = matrix_row(search->steps, k), spread = 0;
#pragma omp simd reduction(+ : spread)
    for (int i = 0; i < search->length; i++) {
        step[i] = distance * search->direction[i];
        change[i] = search->gradient[i] - change[i];
        spread += change[i] * change[i] * search->scales[i];
    }
    search->curvatures[k] = dot(step, change, search->length);
    /* The function is convex, so only rounding can make the curvature vanish. */
    if (search->curvatures[k] > 0 && spread > 0) {
        search->step_scale = search->curvatures[k] / spread;
        search->remembered++;
    } else {
        search->remembered = 0;
    }
}

/* Searches by slopes, as floats lose small changes of the function. Returns whether it is done. */
static bool take_step(Search *search)
{
    int length = search->length;
    choose_direction(search);
    float descent = -dot(search->gradient, search->direction, length), longest = 0;
    if (!(descent > 0))
        return true;
    for (int i = 0; i < length; i++)
        longest = GREATER(fabsf(search->direction[i]), longest);
    float *change = matrix_row(search->changes, search->remembered % HISTORY);
    memcpy(change, search->gradient, length * sizeof(float));

    float distance = fminf(1, MAX_MOVE / longest), moved = 0;
    bool is_done = false;
    for (int cut = 0; cut < MAX_CUTS; cut++) {
        add_scaled(search->point, distance - moved, search->direction, length);
        moved = distance;
        is_done = evaluate(search);
        float ascent = dot(search->gradient, search->direction, length);
        if (ascent <= MAX_OVERSHOOT * descent)
            break;
        distance *= fmaxf(descent / (descent + ascent), 0.1F);
    }
    remember(search, moved, change);
    return is_done;
}

void lbfgs_minimise(Gradient function, void *context, float *point, int length, int evaluations)
{
    Matrix space = matrix_new(2 * HISTORY + 3, length);
    Search search = {
        .function = function,
        .context = context,
        .length = length,
        .evaluations_left = evaluations,
        .point = point,
        .steps = matrix_rows(space, 0, HISTORY),
        .changes = matrix_rows(space, HISTORY, HISTORY),
        .gradient = matrix_row(space, 2 * HISTORY),
        .direction = matrix_row(space, 2 * HISTORY + 1),
        .scales = matrix_row(space, 2 * HISTORY + 2),
        .step_scale = 0.5F,
    };
    for (int i = 0; i < length; i++)
        search.scales[i] = 1;
    bool is_done = evaluate(&search);
    while (!is_done && search.evaluations_left > 0)
        is_done = take_step(&search);
    deallocate(space.values);
}
