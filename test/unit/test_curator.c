/* What the curator holds, counts and refuses. */
#include "support/statistics.h"

#include <stdio.h>

#include "base/common.h"
#include "base/parallel.h"
#include "base/random.h"
#include "privacy/intake.h"
#include "privacy/marginals.h"
#include "privacy/normal.h"
#include "privacy/release.h"
#include "privacy/rows.h"
#include "privacy/state.h"
#include "support/curators.h"

#define AMPLE_MEMORY (1 << 28)

/* Unit u has 1 + u % longest rows, each holding (u, its position in the unit). */
static Curator *numbered_units(Terms terms, int units, int longest, size_t memory)
{
    Curator *curator = sole_curator(terms, 2);
    Intake *intake = intake_open(curator, memory);
    for (int unit = 0; unit < units; unit++) {
        intake_start_unit(intake);
        for (int position = 0; position <= unit % longest; position++) {
            Cell *row = intake_next_row(intake);
            if (row)
                row[0].number = unit, row[1].number = position;
        }
    }
    intake_close(intake);
    return curator;
}

static void assert_whole_capped_units(const CodedRows *rows, int longest, int cap)
{
    double previous = -1;
    for (size_t held = 0; held < rows->unit_count; held++) {
        size_t first = unit_start(rows, held), end = unit_start(rows, held + 1);
        double unit = rows->cells[0][first].number;
        assert_true(unit > previous);
        assert_int_equal(end - first, LESSER((int)unit % longest + 1, cap));
        for (size_t row = first; row < end; row++)
            assert_true(rows->cells[0][row].number == unit);
        previous = unit;
    }
    assert_int_equal(unit_start(rows, rows->unit_count), rows->row_count);
}

static void a_unit_keeps_a_uniform_choice_of_its_rows(void **state)
{
    enum {
        UNITS = 50000,
        LONGEST = 5
    };
    for (int cap = 1; cap <= 3; cap++) {
        Curator *curator = numbered_units((Terms){INFINITY, 0, cap}, UNITS, LONGEST, AMPLE_MEMORY);
        const CodedRows *rows = curator_coded_rows(curator);
        assert_int_equal(rows->unit_count, UNITS);
        assert_true(curator_source_rows(curator) == (double)rows->row_count);
        assert_whole_capped_units(rows, LONGEST, cap);

        long subsets[1 << LONGEST] = {0};
        for (size_t unit = LONGEST - 1; unit < UNITS; unit += LONGEST) {
            int subset = 0;
            for (size_t row = unit_start(rows, unit); row < unit_start(rows, unit + 1); row++)
                subset |= 1 << (int)rows->cells[1][row].number;
            subsets[subset]++;
        }
        for (int subset = 0; subset < COUNT_OF(subsets); subset++)
            assert_frequency(subsets[subset], (double)UNITS / LONGEST,
                             __builtin_popcount(subset) != cap ? 0
                             : cap == 1                        ? 0.2
                                                               : 0.1);
    }
}

static void a_large_table_is_sampled_at_a_rate_set_by_the_noisy_count(void **state)
{
    enum {
        UNITS = 200000,
        MEMORY = 800000,
        ROW_BYTES = 40,
        PARTS = 10
    };
    for (int cap = 1; cap <= 3; cap += 2) {
        Curator *curator = numbered_units((Terms){0.03, 1e-6, cap}, UNITS, 5, MEMORY);
        const CodedRows *rows = curator_coded_rows(curator);
        double rate = curator_holding_rate(curator);
        assert_near(rate * curator_source_rows(curator), (double)MEMORY / ROW_BYTES, 1e-6);
        assert_whole_capped_units(rows, 5, cap);

        /* Early units, which met every compaction, are as likely to stay as late ones. */
        long held[PARTS] = {0};
        for (size_t unit = 0; unit < rows->unit_count; unit++)
            held[(int)rows->cells[0][unit_start(rows, unit)].number / (UNITS / PARTS)]++;
        for (int part = 0; part < PARTS; part++)
            assert_frequency(held[part], (double)UNITS / PARTS, rate);
    }
}

/* Noise can put the count far below the truth. Then all rows stay, though they pass the limit. */
static void the_memory_limit_never_acts_on_the_exact_count(void **state)
{
    int undercounts = 0;
    for (int trial = 0; trial < 40; trial++) {
        Curator *curator = numbered_units((Terms){0.001, 1e-6, 1}, 3000, 1, 4000);
        if (curator_holding_rate(curator) == 1) {
            assert_int_equal(curator_coded_rows(curator)->row_count, 3000);
            undercounts++;
        }
        curator_close(curator);
    }
    assert_true(undercounts > 0);
}

static void add_labels(Intake *intake, const char *label, int times)
{
    for (int i = 0; i < times; i++) {
        intake_start_unit(intake);
        *intake_next_row(intake) = intake_label(intake, label, label ? strlen(label) : 0);
    }
}

static void only_frequent_labels_come_back(void **state)
{
    Curator *curator = sole_curator((Terms){1, 1e-6, 1}, 1);
    Intake *intake = intake_open(curator, AMPLE_MEMORY);
    add_labels(intake, "zebra", 900);
    for (int i = 0; i < 200000; i++) {
        char address[32];
        snprintf(address, sizeof address, "user%d@example.com", i);
        add_labels(intake, address, 1);
    }
    add_labels(intake, "", 700);
    add_labels(intake, NULL, 5000);
    add_labels(intake, "\xe6\x9d\xb1\xe4\xba\xac", 500);
    for (int i = 0; i < 300; i++) {
        intake_start_unit(intake);
        *intake_next_row(intake) = CELL_NULL;
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){2});

    double cost = curator_remaining(curator) / 2, sigma = curator_noise(curator, cost), nulls;
    for (int call = 0; call < 2; call++) {
        ReleasedLabels released = measure_labels(curator, 0, cost, &nulls);
        assert_int_equal(released.count, 3);
        assert_string_equal(released.labels[0].label, "");
        assert_string_equal(released.labels[1].label, "zebra");
        assert_string_equal(released.labels[2].label, "\xe6\x9d\xb1\xe4\xba\xac");
        for (int i = 0; i < 3; i++)
            assert_estimate(released.labels[i].count, ((double[]){700, 900, 500})[i], sigma);
        assert_estimate(nulls, 300, sigma);
    }
    curator_close(curator);
}

/* The chance that a lone label passes, averaged over the count's noise, times the number of them.
 */
static double lone_label_risk(Terms terms, double rows, int features)
{
    enum {
        QUANTILES = 200
    };
    double risk = 0, cap = terms.max_rows_per_unit;
    for (int i = 0; i < QUANTILES; i++) {
        Curator *curator = sole_curator(terms, 0);
        double noise = normal_tail_point((i + 0.5) / QUANTILES) *
                       curator_noise(curator, COUNT_SHARE * curator_remaining(curator));
        curator->counted = true;
        curator->source_rows = fmax(rint(rows + noise), 0);
        curator->holding_rate = 1;
        curator_calibrate(curator, (BudgetPlan){features});
        double chance =
            normal_tail((label_threshold(curator, 0.01) - cap) / curator_noise(curator, 0.01));
        assert_between(chance * features * cap, 0, terms.delta * FAILURE_SHARE);
        risk += chance * rows * features / QUANTILES;
        curator_close(curator);
    }
    return risk;
}

static void lone_labels_pass_once_in_ten_thousand_trainings_at_any_size(void **state)
{
    for (int cap = 1; cap <= 5; cap += 4)
        for (int size = 0; size < 14; size++) {
            double rows = pow(4, size), risk = lone_label_risk((Terms){1, 1e-5, cap}, rows, 7);
            assert_between(risk, rows > 10000 * cap ? 0.9e-4 : 0, 1e-4);
        }
}

static int number_as_bin(const void *context, Cell cell)
{
    return cell_is_null(cell) ? -1 : (int)cell.number;
}

#define FEATURES 4
static const int MODES[FEATURES] = {6, 40, 3, MAX_MODES};

static Curator *random_modes(int row_count)
{
    Random random = {2};
    Curator *curator = sole_curator((Terms){INFINITY, 0, 1}, FEATURES);
    Intake *intake = intake_open(curator, AMPLE_MEMORY);
    for (int i = 0; i < row_count; i++) {
        intake_start_unit(intake);
        Cell *row = intake_next_row(intake);
        for (int feature = 0; feature < FEATURES; feature++)
            row[feature].number = (double)random_below(&random, MODES[feature]);
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){0});
    for (int feature = 0; feature < FEATURES; feature++)
        curator_code_feature(curator, feature, (Binning){MODES[feature], number_as_bin});
    return curator;
}

static Marginal random_marginal(Random *random)
{
    Marginal marginal = {.axis_count = 1 + (int)random_below(random, MAX_AXES)};
    for (int i = 0; i < marginal.axis_count; i++) {
        int feature = (int)random_below(random, FEATURES), size = 1 + (int)random_below(random, 5);
        uint8_t *bins = ALLOCATE(uint8_t, MODES[feature]);
        for (int mode = 0; mode < MODES[feature]; mode++)
            bins[mode] = random_below(random, size);
        bool whole = i < 2 && random_below(random, 2);
        marginal.axes[i] = whole ? (Axis){feature, MODES[feature]} : (Axis){feature, size, bins};
    }
    return marginal;
}

static float *plain_counts(const CodedRows *rows, const Marginal *marginal)
{
    float *counts = ALLOCATE(float, marginal_cells(marginal));
    for (size_t row = 0; row < rows->row_count; row++) {
        int cell = 0;
        for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count;
             axis++) {
            int mode = (int)rows->cells[axis->feature][row].number;
            cell = cell * axis->size + (axis->bin_of_mode ? axis->bin_of_mode[mode] : mode);
        }
        counts[cell]++;
    }
    return counts;
}

/* Candidate i is estimated exactly but for i rows, so the picks must come in falling order. */
static void assert_marginals_are_exact(Curator *curator)
{
    enum {
        COUNT = 150
    };
    Random random = {3};
    Marginal marginals[COUNT];
    Candidate candidates[COUNT];
    for (int i = 0; i < COUNT; i++) {
        marginals[i] = random_marginal(&random);
        float *estimate = plain_counts(&curator->rows, &marginals[i]);
        estimate[0] += (float)i;
        candidates[i] = (Candidate){seal_marginal(curator, &marginals[i]), estimate, 0, 1};
    }
    for (int round = 0; round < 2; round++) {
        int chosen[COUNT];
        select_marginals(curator, candidates, COUNT, COUNT, 1, chosen);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(chosen[i], COUNT - 1 - i);
    }
    for (int i = 0; i < COUNT; i++) {
        double *counts = measure_marginal(curator, candidates[i].counts, 1);
        for (int cell = 0; cell < marginal_cells(&marginals[i]); cell++)
            assert_true(counts[cell] + (cell == 0 ? i : 0) == candidates[i].estimate[cell]);
    }
}

static void marginals_are_exact_with_threads_or_a_full_cache(void **state)
{
    assert_marginals_are_exact(random_modes(0));
    parallel_set_threads(3);
    assert_marginals_are_exact(random_modes(5000));
    parallel_set_threads(1);
    Curator *full = random_modes(5000);
    full->cached_cells = SIZE_MAX / 2;
    assert_marginals_are_exact(full);
}

static void overspend(void *curator)
{
    release_gaussian(curator, "test", NULL, 0, 1, curator_remaining(curator) * 0.6);
    release_gaussian(curator, "test", NULL, 0, 1, curator_remaining(curator) * 1.0001);
}

static void refund(void *curator)
{
    release_gaussian(curator, "test", NULL, 0, 1, -1);
}

static void step_past_the_plan(void *curator)
{
    for (int step = 0; step < 3; step++) {
        draw_batch(curator);
        release_gradient(curator, NULL, 0);
    }
}

static void reuse_a_batch(void *curator)
{
    draw_batch(curator);
    release_gradient(curator, NULL, 0);
    release_gradient(curator, NULL, 0);
}

static void redraw_a_batch(void *curator)
{
    draw_batch(curator);
    draw_batch(curator);
}

static void threshold_unplanned(void *curator)
{
    release_frequent_keys(curator, NULL, 0, 0, 1e-6);
}

static void calibrate_again(void *curator)
{
    curator_calibrate(curator, (BudgetPlan){0});
}

static void count_again(void *curator)
{
    release_count(curator, 0);
}

static void read_the_rows(void *curator)
{
    curator_unprotected_rows(curator);
}

static void misuse_is_a_fault(void **state)
{
    void (*const misuses[])(void *) = {overspend,       refund,         step_past_the_plan,
                                       reuse_a_batch,   redraw_a_batch, threshold_unplanned,
                                       calibrate_again, count_again,    read_the_rows};
    for (int i = 0; i < COUNT_OF(misuses); i++) {
        Curator *curator = numbered_units((Terms){1, 1e-6, 1}, 10, 1, AMPLE_MEMORY);
        curator_calibrate(curator, (BudgetPlan){0, 0.2, 0.5, 2});
        assert_non_null(strstr(catch_failure(misuses[i], curator).message, "privacy rule broken"));
    }
}

static void curators_share_one_budget_and_give_back_what_they_left(void **state)
{
    Budget *budget = budget_open((Guarantee){1, 1e-6});
    GaussianBudget whole = gaussian_budget(1, 1e-6);
    double cost = budget_remaining(budget);
    assert_between(cost / (whole.mu * whole.mu), 0.9999, 1);

    Curator *first = curator_open(budget, 0.25, 1, 0), *second = curator_open(budget, 1, 4, 0);
    assert_near(curator_remaining(first) / cost, 0.25, 1e-12);
    assert_near(curator_remaining(second) / cost, 0.75, 1e-12);
    assert_near((first->left.delta + second->left.delta) / whole.delta, 1, 1e-12);
    assert_true(budget_remaining(budget) == 0);

    intake_close(intake_open(first, AMPLE_MEMORY));
    intake_close(intake_open(second, AMPLE_MEMORY));
    curator_calibrate(first, (BudgetPlan){0});
    curator_calibrate(second, (BudgetPlan){3, 0.5, 0.1, 10});
    release_gaussian(second, "test", NULL, 0, 1, curator_remaining(second));
    curator_close(first);
    curator_close(second);
    assert_near(budget_remaining(budget) / cost, 0.25 * (1 - COUNT_SHARE), 1e-12);
    assert_near(budget->left.delta / whole.delta, 0.25, 1e-12);
    assert_near(budget->left.lone_label_risk, 0.25e-4, 1e-16);
}

static void check(void *guarantee)
{
    guarantee_check(*(Guarantee *)guarantee);
}

static void guarantees_out_of_range_are_refused(void **state)
{
    Guarantee refused[] = {{0, 1e-6}, {NAN, 1e-6}, {0.0009, 1e-6}, {2e6, 1e-6},      {1, 0},
                           {1, 1},    {1, 1e-13},  {1, NAN},       {-INFINITY, 1e-6}};
    for (int i = 0; i < COUNT_OF(refused); i++) {
        Failure failure = catch_failure(check, &refused[i]);
        assert_true(failure.raised && failure.fault == FAULT_INVALID_ARGUMENT && failure.hint[0]);
    }
    Guarantee accepted[] = {{0.001, 1e-12}, {1e6, 0.5}, {INFINITY, 0}};
    for (int i = 0; i < COUNT_OF(accepted); i++)
        assert_false(catch_failure(check, &accepted[i]).raised);
}

static void a_cell_that_is_left_unfilled_holds_nothing_of_another_unit(void **state)
{
    Curator *curator = sole_curator((Terms){INFINITY, 1e-6, 1}, 1);
    Intake *intake = intake_open(curator, SIZE_MAX);
    intake_start_unit(intake);
    intake_next_row(intake)->number = 7;
    intake_start_unit(intake);
    intake_next_row(intake);
    intake_close(intake);
    assert_true(cell_is_null(curator->rows.cells[0][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_unit_keeps_a_uniform_choice_of_its_rows),
        cmocka_unit_test(a_large_table_is_sampled_at_a_rate_set_by_the_noisy_count),
        cmocka_unit_test(the_memory_limit_never_acts_on_the_exact_count),
        cmocka_unit_test(only_frequent_labels_come_back),
        cmocka_unit_test(lone_labels_pass_once_in_ten_thousand_trainings_at_any_size),
        cmocka_unit_test(marginals_are_exact_with_threads_or_a_full_cache),
        cmocka_unit_test(misuse_is_a_fault),
        cmocka_unit_test(curators_share_one_budget_and_give_back_what_they_left),
        cmocka_unit_test(guarantees_out_of_range_are_refused),
        cmocka_unit_test(a_cell_that_is_left_unfilled_holds_nothing_of_another_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
