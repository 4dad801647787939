#include "privacy/accountant.h"

#include <math.h>

#include "base/common.h"

/* A search ends when the bound on delta is within this share below the target. */
#define TOLERANCE 2e-3
#define HUGE_PARAMETER 1e12
#define TINY_PARAMETER 1e-9

typedef struct Problem {
    SgdRun run;
    double epsilon, mu, delta;
    double (*excess)(const struct Problem *problem); /* at most 1 where the run is safe */
} Problem;

static double excess_at_epsilon(const Problem *problem)
{
    return sgd_delta(problem->run, problem->epsilon, problem->delta) / problem->delta;
}

static double excess_at_any_epsilon(const Problem *problem)
{
    return sgd_excess(problem->run, problem->mu, problem->delta);
}

/* A value of the unknown, and how far it puts delta above the target; both as logarithms. */
typedef struct Trial {
    double value, excess;
} Trial;

static Trial try_value(const Problem *problem, double *unknown, double value)
{
    *unknown = exp(value);
    return (Trial){value, log(fmin(problem->excess(problem), 1e30) + 1e-9)};
}

/*
 * Moves `unknown`, a field of the problem, from a first guess as far toward `boldest` as delta
 * allows. It ends at a value that was tried and found safe. Returns whether that is `boldest`.
 */
static bool solve(Problem *problem, double *unknown, double safest, double boldest)
{
    double low = log(fmin(safest, boldest)), high = log(fmax(safest, boldest));
    Trial last = try_value(problem, unknown, CLAMP(log(*unknown), low, high)), previous = last;
    bool started_safe = last.excess <= 0;
    double stride = started_safe == (boldest > safest) ? 0.1 : -0.1;
    while ((last.excess <= 0) == started_safe) {
        if (last.value == (stride > 0 ? high : low)) {
            if (!started_safe)
                fail(FAULT_LIMIT_EXCEEDED, NULL, "the privacy accountant found no solution");
            return true;
        }
        previous = last;
        last = try_value(problem, unknown, CLAMP(last.value + stride, low, high));
        stride *= 2;
    }

    /* False position, Illinois variant, aimed at the middle of the tolerance. */
    Trial ends[2] = {started_safe ? previous : last, started_safe ? last : previous};
    double pulls[2] = {-ends[0].excess - TOLERANCE / 2, ends[1].excess + TOLERANCE / 2};
    for (int moved = -1;
         ends[0].excess < -TOLERANCE && fabs(ends[0].value - ends[1].value) > 1e-5;) {
        double value =
            (ends[0].value * pulls[1] + ends[1].value * pulls[0]) / (pulls[0] + pulls[1]);
        Trial trial = try_value(problem, unknown, value);
        int side = !(trial.excess <= 0);
        ends[side] = trial;
        pulls[side] = fabs(trial.excess + TOLERANCE / 2);
        if (side == moved)
            pulls[!side] /= 2;
        moved = side;
    }
    *unknown = exp(ends[0].value);
    return false;
}

void check_delta(double delta)
{
    if (!(delta >= MIN_DELTA && delta < 1))
        fail(FAULT_INVALID_ARGUMENT, "A usual choice is well below one over the number of rows.",
             "delta must be at least %g and below 1, not %g", MIN_DELTA, delta);
}

double accountant_epsilon(SgdRun run, double delta)
{
    /* The first guess takes DP-SGD for a Gaussian mechanism, by the central limit theorem. */
    double shift = 1 / run.noise_multiplier;
    double mu = fmin(run.sampling_rate * sqrt(expm1(shift * shift)), shift) * sqrt(run.steps);
    Problem problem = {run, mu * (mu / 2 + sqrt(-log(delta))), 0, delta, excess_at_epsilon};
    if (solve(&problem, &problem.epsilon, HUGE_PARAMETER, TINY_PARAMETER) &&
        sgd_delta(run, 0, delta) <= delta)
        return 0;
    return problem.epsilon;
}

double accountant_noise_multiplier(double sampling_rate, int steps, double mu, double delta)
{
    double guess = 1 / sqrt(log1p(pow(mu / sampling_rate, 2) / steps));
    Problem problem = {{sampling_rate, guess, steps}, 0, mu, delta, excess_at_any_epsilon};
    solve(&problem, &problem.run.noise_multiplier, HUGE_PARAMETER, MIN_NOISE_MULTIPLIER);
    return problem.run.noise_multiplier;
}
