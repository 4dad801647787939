/*
 * The mechanisms on exact values, and the coding of rows. Randomness is seeded, so there are no
 * false alarms; margins are 6 deviations, which another seed misses under once in a million.
 */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "privacy/histograms.h"
#include "privacy/intake.h"
#include "privacy/rows.h"
#include "support/curators.h"

static Curator *holding(const double *values, int count, double epsilon)
{
    Curator *curator = sole_curator((Terms){epsilon, 1e-6, 1}, 2);
    Intake *intake = intake_open(curator, SIZE_MAX);
    for (int row = 0; row < count; row++) {
        intake_start_unit(intake);
        Cell *cells = intake_next_row(intake);
        cells[0] = cells[1] = isnan(values[row]) ? CELL_NULL : (Cell){values[row]};
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){1});
    return curator;
}

static int is_negative(const void *context, Cell cell)
{
    return cell.number < 0;
}

static const Binning NOT_NEGATIVE = {1, is_negative};

static void ranks_count_each_row_once(void **state)
{
    const double values[] = {7, -1, 7, 3, 7, NAN, -1, 7, 3, NAN, 7, 5, -1, 7, NAN};
    double *counts = measure_ranks(holding(values, COUNT_OF(values), INFINITY), 0, NOT_NEGATIVE,
                                   (double[]){0, 1, 3}, 3, 1);
    assert_true(counts[0] == 3 && counts[1] == 3 && counts[2] == 3);
}

static void a_row_moves_the_ranks_by_at_most_one(void **state)
{
    const double edges[] = {1.5, 2.25, 4, 9.5};
    double values[80], before[COUNT_OF(edges)] = {0};
    Random random = {1};
    for (int count = 1; count <= COUNT_OF(values); count++) {
        values[count - 1] = (double)random_below(&random, 5);
        double *after = measure_ranks(holding(values, count, INFINITY), 0, EVERY_CELL, edges, 4, 1);
        double moved = 0;
        for (int bin = 0; bin < COUNT_OF(edges); bin++)
            moved += fabs(after[bin] - before[bin]);
        assert_between(moved, 0, 1);
        memcpy(before, after, sizeof before);
    }
    assert_between(before[3], 20, 80);
}

static void only_frequent_numbers_are_released_in_an_order_of_their_own(void **state)
{
    enum {
        ROWS = 40000
    };
    double *values = ALLOCATE(double, ROWS);
    for (int row = 0; row < ROWS; row++)
        values[row] = row % 10 < 4 ? 30 - 20 * (row % 10) : row + 0.5;
    Curator *curator = holding(values, ROWS, 1);
    ReleasedNumbers released = measure_numbers(curator, 0, NOT_NEGATIVE, 0.01);
    assert_int_equal(released.count, 2);
    assert_true(released.cells[0].number == 10 && released.cells[1].number == 30);
    assert_near(released.counts[0], ROWS / 10., 60);
}

static int by_parity(const void *context, Cell cell)
{
    return cell_is_null(cell) ? -1 : (int)cell.number % 2;
}

static void a_sample_is_fair_and_the_same_each_time(void **state)
{
    enum {
        ROWS = 40000
    };
    double *values = ALLOCATE(double, ROWS);
    for (int row = 0; row < ROWS; row++)
        values[row] = row < ROWS / 4;
    Curator *curator = holding(values, ROWS, INFINITY);
    Binning sampled = {2, by_parity, .sampling_rate = 0.1};
    double *counts = measure_histogram(curator, 0, sampled, 1);
    assert_near(counts[0], 3000, 320);
    assert_near(counts[1], 1000, 180);
    assert_true(*measure_ranks(curator, 1, sampled, (double[]){0}, 1, 1) == counts[0]);
}

static int nowhere(const void *context, Cell cell)
{
    return -1;
}

static void stray_cells_get_independent_modes_in_the_given_shares(void **state)
{
    enum {
        ROWS = 40000
    };
    Curator *curator = holding(ALLOCATE(double, ROWS), ROWS, INFINITY);
    const double shares[] = {0, 1, 3};
    for (int feature = 0; feature < 2; feature++)
        curator_code_feature(curator, feature, (Binning){3, nowhere, .shares = shares});
    const CodedRows *rows = curator_unprotected_rows(curator);
    double pairs[3][3] = {0};
    for (int row = 0; row < ROWS; row++)
        pairs[rows->modes[0][row]][rows->modes[1][row]] += 1.0 / ROWS;
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            assert_near(pairs[a][b], shares[a] * shares[b] / 16, a && b ? 0.015 : 0);
}

/* Each of 30 units has the same 26 labels, and its rows start at this one. */
static ReleasedLabels evened_alphabet(int first)
{
    seed_strong_random(1);
    Curator *curator = sole_curator((Terms){INFINITY, 1e-6, 26}, 1);
    Intake *intake = intake_open(curator, SIZE_MAX);
    for (int row = 0; row < 30 * 26; row++) {
        if (row % 26 == 0)
            intake_start_unit(intake);
        *intake_next_row(intake) =
            intake_label(intake, &(char){(char)('a' + (first + row) % 26)}, 1);
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){1});
    return measure_labels(curator, 0, 1, NULL);
}

static void evened_labels_do_not_depend_on_the_order_of_a_units_rows(void **state)
{
    ReleasedLabels one = evened_alphabet(0), other = evened_alphabet(9);
    assert_true(one.count == 26 && other.count == 26);
    double total = 0;
    for (int i = 0; i < 26; i++) {
        assert_true(one.labels[i].count == other.labels[i].count);
        total += one.labels[i].count;
    }
    assert_true(total == 30 * 16 * 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_count_each_row_once),
        cmocka_unit_test(a_row_moves_the_ranks_by_at_most_one),
        cmocka_unit_test(only_frequent_numbers_are_released_in_an_order_of_their_own),
        cmocka_unit_test(a_sample_is_fair_and_the_same_each_time),
        cmocka_unit_test(evened_labels_do_not_depend_on_the_order_of_a_units_rows),
        cmocka_unit_test(stray_cells_get_independent_modes_in_the_given_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
