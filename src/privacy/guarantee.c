#include "privacy/guarantee.h"

#include <math.h>
#include <stdbool.h>

#include "base/host.h"
#include "privacy/accountant.h"
#include "privacy/normal.h"

#define MIN_EPSILON 0.001
#define MAX_EPSILON 1e6

void guarantee_check(Guarantee guarantee)
{
    if (guarantee.epsilon == INFINITY)
        return;
    if (!(guarantee.epsilon >= MIN_EPSILON && guarantee.epsilon <= MAX_EPSILON))
        fail(FAULT_INVALID_ARGUMENT, "Usual values are 0.5 to 10; smaller is more private.",
             "epsilon must be between %g and %.0f, not %g", MIN_EPSILON, MAX_EPSILON,
             guarantee.epsilon);
    check_delta(guarantee.delta);
}

GaussianBudget gaussian_budget(double epsilon, double delta)
{
    return (GaussianBudget){gaussian_mu(epsilon, (1 - FAILURE_SHARE) * delta),
                            FAILURE_SHARE * delta};
}

double gaussian_epsilon(double mu, double delta)
{
    /* At the upper end, delta would be smaller than any double. */
    double low = 0, high = mu * (mu / 2 + 40);
    for (int halving = 0; halving < 60; halving++) {
        double middle = (low + high) / 2;
        *(gaussian_delta(mu, middle) > delta - FAILURE_SHARE * delta ? &low : &high) = middle;
    }
    return low;
}

static bool is_in_range(Guarantee guarantee)
{
    return guarantee.epsilon >= MIN_EPSILON && guarantee.epsilon <= MAX_EPSILON &&
           guarantee.delta >= MIN_DELTA;
}

Guarantee compose_guarantees(Guarantee first, Guarantee second)
{
    Guarantee sum = {first.epsilon + second.epsilon, first.delta + second.delta};
    if (!is_in_range(first) || !is_in_range(second))
        return sum;
    double mu = hypot(gaussian_budget(first.epsilon, first.delta).mu,
                      gaussian_budget(second.epsilon, second.delta).mu);
    /* Rounded up, past all errors of the searches. */
    sum.epsilon = fmin(sum.epsilon, ceil(1e6 * gaussian_epsilon(mu, sum.delta) + 1e-3) / 1e6);
    /* The larger delta would allow less, which reads as if a guarantee had improved. */
    sum.epsilon = fmax(sum.epsilon, fmax(first.epsilon, second.epsilon));
    return sum;
}
