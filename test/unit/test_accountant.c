/* The accountant against closed forms. test_accounting.py holds it to another library. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "privacy/accountant.h"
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
        assert_between(composition_delta((Composition){rate, sigma, 1}, epsilon, exact) / exact, 1,
                       1.02);
    }
}

/* At a rate of almost 1 the whole numerical path runs, and the answer is a Gaussian's. */
static void many_steps_match_a_gaussian_down_to_the_least_delta(void **state)
{
    static const double CASES[][3] = {{3e4, 1000, 0}, {100, 1000, 0.3}, {2, 10000, 20}, {1, 2, 0}};
    for (int i = 0; i < COUNT_OF(CASES); i++)
        for (int digits = 3; digits <= 12; digits += 3) {
            Composition all = {1 - 1e-12, CASES[i][0], CASES[i][1], CASES[i][2]};
            double mu = hypot(all.mu, sqrt(all.steps) / all.noise_multiplier);
            double delta = pow(10, -digits), epsilon = accountant_epsilon(all, delta);
            assert_between(gaussian_delta(mu, epsilon), 0, delta);
            assert_true(epsilon == 0 || gaussian_delta(mu, epsilon * 0.99) > delta);
        }
}

static void the_bound_holds_when_the_expected_delta_is_far_off(void **state)
{
    Composition all = {1 - 1e-12, 50, 400, 0.1};
    double exact = gaussian_delta(hypot(0.1, 0.4), 2);
    for (int digits = 0; digits <= 16; digits += 2)
        assert_between(composition_delta(all, 2, pow(10, -digits)), exact, INFINITY);
}

static void calibration_uses_the_whole_budget(void **state)
{
    static const double EPSILONS[] = {0.001, 0.1, 1, 30, 5000};
    static const double PLANS[][3] = {{0, 0, 0},    {0.04, 900, 0.2}, {0.003, 200, 0.9},
                                      {1, 10, 0.5}, {0.1, 1, 0.01},   {0.5, 50, 1}};
    for (int e = 0; e < COUNT_OF(EPSILONS); e++)
        for (int p = 0; p < COUNT_OF(PLANS); p++) {
            double epsilon = EPSILONS[e], delta = (e + p) % 2 ? MIN_DELTA : 1e-5;
            Composition all =
                accountant_calibrate(PLANS[p][0], (int)PLANS[p][1], PLANS[p][2], epsilon, delta);
            assert_between(composition_delta(all, epsilon, delta) / delta, 0.98, 1);

            double whole = accountant_calibrate(0, 0, 0, epsilon, delta).mu;
            if (all.noise_multiplier > MIN_NOISE_MULTIPLIER * 1.001)
                assert_near(pow(all.mu / whole, 2), 1 - PLANS[p][2], 1e-9);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolution_is_within_its_own_error_bound),
        cmocka_unit_test(one_step_matches_its_closed_form),
        cmocka_unit_test(many_steps_match_a_gaussian_down_to_the_least_delta),
        cmocka_unit_test(the_bound_holds_when_the_expected_delta_is_far_off),
        cmocka_unit_test(calibration_uses_the_whole_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
