#include "privacy/guarantee.h"

#include <math.h>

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
