/* The sums behind the survey of a table. Randomness is seeded, so there are no false alarms. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "privacy/intake.h"
#include "privacy/scores.h"
#include "privacy/unit_sums.h"
#include "support/curators.h"

#define DRAWS 2000

static void sums_and_counts_of_units_get_the_noise_that_they_report(void **state)
{
    Curator *curator = sole_curator((Terms){1, 1e-6, 7}, 1);
    intake_close(intake_open(curator, SIZE_MAX));
    double cost = curator_remaining(curator) / (2 * DRAWS), count_squares = 0, sum_squares = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        NoisySums sums = unit_sums_release(unit_sums_open(1), curator, "test", cost);
        sum_squares += pow(sums.values[0] / sums.deviation, 2);
        count_squares += pow(measure_units(curator, cost), 2) * cost;
    }
    assert_near(sum_squares / DRAWS, 1, 0.2);
    assert_near(count_squares / DRAWS, 1, 0.2);
}

static void a_unit_adds_a_vector_of_length_one_whatever_its_rows(void **state)
{
    const double amounts[] = {1, 0.5, 1e-9, 1e-300, 1e300, INFINITY, NAN, -7};
    Curator *curator = sole_curator((Terms){INFINITY, 1e-6, 1}, 0);
    Random random = {1};
    for (int trial = 0; trial < 200; trial++) {
        int size = 1 + (int)random_below(&random, 40);
        UnitSums *sums = unit_sums_open(size);
        unit_sums_add(sums, 0, 1);
        for (int row = 0; row < trial * trial / 8; row++)
            unit_sums_add(sums, (int)random_below(&random, size + 2) - 1,
                          amounts[random_below(&random, 1 + trial % COUNT_OF(amounts))]);
        const double *values = unit_sums_release(sums, curator, "test", 1).values;
        double squares = 0;
        for (int i = 0; i < size; i++)
            squares += values[i] * values[i];
        assert_between(sqrt(squares), 0.999, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_and_counts_of_units_get_the_noise_that_they_report),
        cmocka_unit_test(a_unit_adds_a_vector_of_length_one_whatever_its_rows),
    };
    return cmocka_run_group_tests_name("unit sums", tests, NULL, NULL);
}
