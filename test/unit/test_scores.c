/*
 * The sensitivities behind discovery and the survey of a table, against their worst cases. Epsilon
 * is infinite, so that sums come back exact. Randomness is seeded, so there are no false alarms.
 */
#include "support/unit.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/random.h"
#include "privacy/intake.h"
#include "privacy/scores.h"
#include "privacy/state.h"
#include "privacy/unit_sums.h"
#include "support/curators.h"

#define SHARED_UNITS 30
#define HEAVY_ROWS 50

enum {
    NUMBER,
    KEY,
    FEATURES
};

/* Any change of neighbour turns it at random, and it is far outside what a term may be. */
static double wild_term(const void *candidate, const Neighbours *rows)
{
    uint64_t hash = scramble(*(const uint64_t *)candidate + rows->row[NUMBER].key);
    hash = scramble(hash + rows->other[NUMBER].key);
    hash = scramble(hash + (rows->twin ? rows->twin[NUMBER].key : 0));
    return hash % 16 == 0 ? NAN : hash % 2 ? 1e9 : -INFINITY;
}

/* The last unit is heavy. The units before it draw the same lots whether it is there or not. */
static double score(uint64_t seed, int units, int skipped, double *declared)
{
    Curator *curator = sole_curator((Terms){INFINITY, 1e-6, 1}, FEATURES);
    Intake *intake = intake_open(curator, SIZE_MAX);
    for (int unit = 0; unit < units; unit++) {
        intake_start_unit(intake);
        for (int row = 0; row < (unit < SHARED_UNITS ? 1 : HEAVY_ROWS); row++) {
            Cell *cells = intake_next_row(intake);
            if (cells) {
                cells[NUMBER].key = unit;
                cells[KEY].key = unit % 3;
            }
        }
    }
    intake_close(intake);
    seed_strong_random(seed);
    curator->budget->secret = secret_open();
    RuleScores *scores = scores_open(curator, (FeatureList){(int[]){NUMBER, KEY}, FEATURES}, 0.9);
    scores_add(scores,
               (Scoring){wild_term, &seed, sizeof seed, 1, {(int[]){KEY}, skipped > 0}, skipped});
    double sum = measure_score(scores, 0, 1);
    const char *last = curator->budget->record.entries[curator->budget->record.count - 1].members;
    *declared = strtod(strstr(last, "sensitivity") + strlen("sensitivity\":"), NULL);
    release_all();
    return sum;
}

static void a_unit_moves_a_score_by_just_what_is_declared(void **state)
{
    for (int skipped = 0; skipped <= 2; skipped++) {
        double widest = 0, declared;
        for (uint64_t seed = 0; seed < 600; seed++)
            widest = fmax(widest, fabs(score(seed, SHARED_UNITS + 1, skipped, &declared) -
                                       score(seed, SHARED_UNITS, skipped, &declared)));
        assert_between(widest, declared, declared);
    }
}

static void scores_and_sums_get_the_noise_that_they_report(void **state)
{
    enum {
        DRAWS = 2000
    };
    Curator *curator = sole_curator((Terms){1, 1e-6, 7}, FEATURES);
    intake_close(intake_open(curator, SIZE_MAX));
    RuleScores *scores = scores_open(curator, (FeatureList){0}, 1);
    scores_add(scores, (Scoring){wild_term, &(uint64_t){0}, sizeof(uint64_t), 1});
    double cost = curator_remaining(curator) / (3 * DRAWS), squares[3] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        NoisySums sums = unit_sums_release(unit_sums_open(1), curator, "test", cost);
        squares[0] += pow(measure_score(scores, 0, cost) / score_noise(scores, cost), 2);
        squares[1] += pow(measure_units(curator, cost), 2) * cost;
        squares[2] += pow(sums.values[0] / sums.deviation, 2);
    }
    for (int i = 0; i < COUNT_OF(squares); i++)
        assert_near(squares[i] / DRAWS, 1, 0.2);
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
        cmocka_unit_test(a_unit_moves_a_score_by_just_what_is_declared),
        cmocka_unit_test(scores_and_sums_get_the_noise_that_they_report),
        cmocka_unit_test(a_unit_adds_a_vector_of_length_one_whatever_its_rows),
        cmocka_unit_test(a_cell_that_is_left_unfilled_holds_nothing_of_another_unit),
    };
    return cmocka_run_group_tests_name("scores", tests, NULL, NULL);
}
