#include "privacy/budget.h"

#include <math.h>

#include "privacy/accountant.h"
#include "privacy/normal.h"
#include "privacy/state.h"

#define MIN_EPSILON 0.001
#define MAX_EPSILON 1e6
/* The chance, per training, that any label held by a single unit is released. */
#define LONE_LABEL_RISK 1e-4
/* What a non-private training has to divide among its measurements. */
#define NOMINAL_COST 1e6
/* Keeps the costs that are spent, with their rounding and overdrafts, under mu squared. */
#define HEADROOM 1e-6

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

Budget *budget_open(Guarantee guarantee)
{
    guarantee_check(guarantee);
    Budget *budget = ALLOCATE(Budget, 1);
    budget->guarantee = guarantee;
    budget->left = (Allowance){NOMINAL_COST, 0, 1};
    if (budget_is_private(budget)) {
        GaussianBudget whole = gaussian_budget(guarantee.epsilon, guarantee.delta);
        budget->left =
            (Allowance){whole.mu * whole.mu * (1 - HEADROOM), whole.delta, LONE_LABEL_RISK};
    }
    budget->secret = secret_open();
    return budget;
}

Guarantee budget_guarantee(const Budget *budget)
{
    return budget->guarantee;
}

double budget_remaining(const Budget *budget)
{
    return fmax(budget->left.cost, 0);
}

char *budget_mechanisms(const Budget *budget)
{
    return record_json(budget_is_private(budget) ? &budget->record : &(Record){0});
}

void budget_close(Budget *budget)
{
    secret_close(budget->secret);
    deallocate(budget);
}
