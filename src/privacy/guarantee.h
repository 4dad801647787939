/* An (epsilon, delta), and the pair (mu, delta) under which it is spent. */
#pragma once

typedef struct Guarantee {
    double epsilon; /* infinite for a non-private method: no noise, and thresholds near zero */
    double delta;
} Guarantee;

typedef struct GaussianBudget {
    double mu, delta;
} GaussianBudget;

/* The share of a guarantee's delta that becomes a GaussianBudget's. Ledgers rely on its value. */
#define FAILURE_SHARE 0.1

/* Fails, with a hint, on a guarantee that cannot be given. Call it before the charge. */
void guarantee_check(Guarantee guarantee);

/* The pair that meets (epsilon, delta), for a training or for a cap. Both must be finite. */
GaussianBudget gaussian_budget(double epsilon, double delta);

/* The inverse: the largest epsilon whose mu, at this delta, is at most the given one. */
double gaussian_epsilon(double mu, double delta);

/* Of two trainings together, as the ledger adds them. The result can stand for one training. */
Guarantee compose_guarantees(Guarantee first, Guarantee second);
