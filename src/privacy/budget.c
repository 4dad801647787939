#include "privacy/budget.h"

#include <math.h>

#include "privacy/state.h"

/* The chance, per training, that any label held by a single unit is released. */
#define LONE_LABEL_RISK 1e-4
/* What a non-private training has to divide among its measurements. */
#define NOMINAL_COST 1e6
/* Keeps the costs that are spent, with their rounding and overdrafts, under mu squared. */
#define HEADROOM 1e-6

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
