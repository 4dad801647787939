/* The log of noisy marginals, and the resolutions of a feature. All noise here is seeded. */
#include "support/unit.h"

#include "base/common.h"
#include "marginals/log.h"

#define ROWS 10000.0
#define NOISE 20.0

/* Ordered modes have the values 1, growth, growth^2, ... */
static Domain domain_of(int size, const double *shares, double growth)
{
    Domain domain = {ALLOCATE(DomainMode, size), size, growth > 0 ? size : 0};
    for (int mode = 0; mode < size; mode++) {
        Bin bin = {BIN_NUMBERS, 1, pow(growth, mode), pow(growth, mode)};
        domain.modes[mode] =
            (DomainMode){duplicate(&bin, 1, sizeof bin), 1,
                         ROWS * (shares ? shares[mode] : 1.0 / size), NOISE * NOISE};
    }
    return domain;
}

static const Measurement *measure_pair(Domain first, Domain second, double *counts, Random *random)
{
    MarginalLog *log = log_new((Domain[]){first, second}, 2, ROWS);
    Marginal pair = {2, {{0, first.mode_count}, {1, second.mode_count}}};
    for (int cell = 0; random && cell < marginal_cells(&pair); cell++)
        counts[cell] += NOISE * random_normal(random);
    log_add(log, &pair, counts, NOISE);
    return log->measurements;
}

static void the_cells_off_a_diagonal_are_found_empty(void **state)
{
    double counts[5 * 5] = {0};
    for (int i = 0; i < 5; i++)
        counts[6 * i] = ROWS / 5;
    Domain domain = domain_of(5, NULL, 0);
    const Measurement *measurement = measure_pair(domain, domain, counts, &(Random){1});
    int found = 0;
    for (int cell = 0; cell < 5 * 5; cell++) {
        if (cell % 6 == 0)
            assert_true(measurement->emptiness[cell] == 0);
        found += measurement->emptiness[cell] > 0.8;
    }
    assert_in_range(found, 16, 20);
}

static void independent_features_have_no_empty_cell_in_heavy_noise(void **state)
{
    Random random = {2};
    for (int trial = 0; trial < 20; trial++) {
        double counts[20 * 20];
        for (int cell = 0; cell < COUNT_OF(counts); cell++)
            counts[cell] = ROWS / 400;
        Domain domain = domain_of(20, NULL, trial % 2 ? 1.01 : 0);
        const Measurement *measurement = measure_pair(domain, domain, counts, &random);
        for (int cell = 0; cell < COUNT_OF(counts); cell++)
            assert_between(measurement->emptiness[cell], 0, 0.5);
    }
}

/* Independence would put 190 rows in the third cell. */
static void a_lone_thin_cell_is_not_taken_for_empty(void **state)
{
    Domain rare = domain_of(2, (double[]){0.98, 0.02}, 0);
    Domain flag = domain_of(2, (double[]){0.95, 0.05}, 0);
    const Measurement *measurement = measure_pair(rare, flag, (double[]){9480, 320, 20, 180}, NULL);
    assert_between(measurement->emptiness[2], 0, 0.5);
}

static void a_margin_improves_the_shares_by_its_precision(void **state)
{
    Domain domain = domain_of(2, NULL, 0);
    MarginalLog *log = log_new((Domain[]){domain, domain}, 2, ROWS);
    log_add(log, &(Marginal){2, {{0, 2}, {1, 2}}}, (double[]){2650, 2650, 2350, 2350}, NOISE);
    /* The margin, of two cells, has twice the variance of the domain's count. */
    assert_near(ROWS * log_pooled_shares(log, 0)[0], 5100, 1);
    assert_near(ROWS * log_pooled_shares(log, 1)[0], 5000, 1);
}

static void a_heavy_tail_keeps_bins_of_its_own(void **state)
{
    double shares[12];
    for (int mode = 0; mode < 12; mode++)
        shares[mode] = mode < 10 ? 0.099 : 0.005;
    for (int is_heavy = 0; is_heavy <= 1; is_heavy++) {
        Domain domain = domain_of(12, shares, is_heavy ? 10 : 1.01);
        const Resolutions *resolutions = list_resolutions(&domain, 1);
        Axis axis = resolutions->axes[resolution_within(resolutions, 8)];
        assert_int_equal(axis_bin(axis, 10) != axis_bin(axis, 11), is_heavy);
    }
}

static void numbers_are_made_coarse_before_labels(void **state)
{
    Domain domains[] = {domain_of(64, NULL, 1.01), domain_of(64, NULL, 0)};
    Marginal marginal = marginal_within(list_resolutions(domains, 2), (int[]){0, 1}, 2, 800);
    assert_int_equal(marginal.axes[0].size, 11);
    assert_int_equal(marginal.axes[1].size, 64);
}

static void marginals_that_differ_have_different_keys(void **state)
{
    const Marginal marginals[] = {{1, {{0, 0}}},         {1, {{1, 0}}},
                                  {2, {{0, 0}, {1, 0}}}, {2, {{0, 2}, {1, 3}}},
                                  {2, {{0, 3}, {1, 2}}}, {3, {{0, 2}, {1, 3}, {2, 2}}}};
    for (int i = 0; i < COUNT_OF(marginals); i++)
        for (int j = 0; j < i; j++)
            assert_true(marginal_key(&marginals[i]) != marginal_key(&marginals[j]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cells_off_a_diagonal_are_found_empty),
        cmocka_unit_test(independent_features_have_no_empty_cell_in_heavy_noise),
        cmocka_unit_test(a_lone_thin_cell_is_not_taken_for_empty),
        cmocka_unit_test(a_margin_improves_the_shares_by_its_precision),
        cmocka_unit_test(a_heavy_tail_keeps_bins_of_its_own),
        cmocka_unit_test(numbers_are_made_coarse_before_labels),
        cmocka_unit_test(marginals_that_differ_have_different_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
