/* The accountant against closed forms. test_accounting.py holds it to another library. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "privacy/accountant.h"
#include "privacy/budget.h"
#include "privacy/convolve.h"
#include "privacy/normal.h"

static void convolution_is_within_its_own_error_bound(void **state)
{
    enum {
        SIZE = 256,
        SUPPORT = 9,
        COPIES = 200
    };
    Random random = {1};
    double step[SUPPORT], masses[SIZE] = {0}, total = 0;
    for (int i = 0; i < SUPPORT; i++)
        total += step[i] = random_unit(&random);
    for (int i = 0; i < SUPPORT; i++)
        masses[i] = step[i] /= total;

    long double direct[SIZE] = {1};
    for (int copy = 0; copy < COPIES; copy++) {
        long double next[SIZE] = {0};
        for (int at = 0; at < SIZE; at++)
            for (int i = 0; i < SUPPORT; i++)
                next[(at + i) % SIZE] += direct[at] * step[i];
        memcpy(direct, next, sizeof next);
    }
    double bound = convolve_copies(masses, SIZE, COPIES), error = 0;
    for (int at = 0; at < SIZE; at++)
        error += (double)fabsl(masses[at] - direct[at]);
    assert_between(error, 0, bound);
    assert_between(bound, 0, 1e-10);
}

static void one_step_matches_its_closed_form(void **state)
{
    static const double CASES[][3] = {
        {0.01, 1, 0.3}, {0.5, 0.4, 9}, {0.001, 0.7, 2}, {0.2, 8, 0.1}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        double rate = CASES[i][0], sigma = CASES[i][1], epsilon = CASES[i][2];
        double exact = rate * gaussian_delta(1 / sigma, log1p(expm1(epsilon) / rate));
        assert_between(sgd_delta((SgdRun){rate, sigma, 1}, epsilon, exact) / exact, 1, 1.02);
    }
}

/* At a rate of almost 1 the whole numerical path runs, and the answer is a Gaussian's. */
static void many_steps_match_a_gaussian_down_to_the_least_delta(void **state)
{
    static const double CASES[][2] = {{3e4, 1000}, {100, 1000}, {2, 10000}, {1, 2}};
    for (int i = 0; i < COUNT_OF(CASES); i++)
        for (int digits = 3; digits <= 12; digits += 3) {
            SgdRun all = {1 - 1e-12, CASES[i][0], CASES[i][1]};
            double mu = sqrt(all.steps) / all.noise_multiplier;
            double delta = pow(10, -digits), epsilon = accountant_epsilon(all, delta);
            assert_between(gaussian_delta(mu, epsilon), 0, delta);
            assert_true(epsilon == 0 || gaussian_delta(mu, epsilon * 0.99) > delta);
        }
}

static void the_bound_holds_when_the_expected_delta_is_far_off(void **state)
{
    SgdRun all = {1 - 1e-12, 50, 400};
    double exact = gaussian_delta(0.4, 2);
    for (int digits = 0; digits <= 16; digits += 2)
        assert_between(sgd_delta(all, 2, pow(10, -digits)), exact, INFINITY);
}

static void a_gaussian_budget_uses_its_whole_guarantee(void **state)
{
    static const double EPSILONS[] = {0.001, 0.1, 1, 30, 1e6}, DELTAS[] = {MIN_DELTA, 1e-5, 0.9};
    for (int e = 0; e < COUNT_OF(EPSILONS); e++)
        for (int d = 0; d < COUNT_OF(DELTAS); d++) {
            GaussianBudget budget = gaussian_budget(EPSILONS[e], DELTAS[d]);
            assert_between((gaussian_delta(budget.mu, EPSILONS[e]) + budget.delta) / DELTAS[d],
                           0.9999, 1 + 1e-15);
        }
}

static void calibrated_noise_keeps_the_whole_curve_under_the_budget(void **state)
{
    static const double MUS[] = {1e-4, 0.08, 1, 6};
    static const double PLANS[][2] = {{0.03, 360}, {0.001, 360}, {1, 10}, {0.1, 1}, {0.5, 50}};
    for (int m = 0; m < COUNT_OF(MUS); m++)
        for (int p = 0; p < COUNT_OF(PLANS); p++) {
            double mu = MUS[m], delta = (m + p) % 2 ? 1e-15 : 1e-7;
            SgdRun run = {PLANS[p][0], 0, PLANS[p][1]};
            run.noise_multiplier =
                accountant_noise_multiplier(run.sampling_rate, (int)run.steps, mu, delta);
            for (int deviations = 0; deviations <= 10; deviations++) {
                double epsilon = mu * (deviations + 0.05 + deviations * mu / 20);
                double allowed = delta + gaussian_delta(mu, epsilon);
                /* Both sides are upper bounds, each with a slack of its own. */
                assert_between(sgd_delta(run, epsilon, allowed) / allowed, 0, 1.02);
            }
            run.noise_multiplier *= 0.97;
            assert_true(sgd_excess(run, mu, delta) > 1);
        }
}

static void calibration_wastes_little_where_the_run_is_gaussian(void **state)
{
    assert_between(accountant_noise_multiplier(1 - 1e-12, 400, 0.5, 1e-8), 40, 40.6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolution_is_within_its_own_error_bound),
        cmocka_unit_test(one_step_matches_its_closed_form),
        cmocka_unit_test(many_steps_match_a_gaussian_down_to_the_least_delta),
        cmocka_unit_test(the_bound_holds_when_the_expected_delta_is_far_off),
        cmocka_unit_test(a_gaussian_budget_uses_its_whole_guarantee),
        cmocka_unit_test(calibrated_noise_keeps_the_whole_curve_under_the_budget),
        cmocka_unit_test(calibration_wastes_little_where_the_run_is_gaussian),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
