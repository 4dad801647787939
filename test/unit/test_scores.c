/* The mechanisms that discovery uses. Randomness is seeded, so there are no false alarms. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "base/ranges.h"
#include "privacy/intake.h"
#include "privacy/scores.h"
#include "privacy/state.h"
#include "support/curators.h"

enum {
    KEY,
    VALUE,
    FEATURES,
};

#define CANDIDATES 64
#define UNITS 150

static const FeatureList BOTH = {(const int[]){KEY, VALUE}, FEATURES};

/* Unit u has `rows` rows with the key u % keys, and values of their own. */
static Curator *holding(int units, int rows, int keys, double epsilon)
{
    Curator *curator = sole_curator((Terms){epsilon, 1e-6, rows}, FEATURES);
    Intake *intake = intake_open(curator, SIZE_MAX);
    for (int unit = 0; unit < units; unit++) {
        intake_start_unit(intake);
        for (int row = 0; row < rows; row++) {
            Cell *cells = intake_next_row(intake);
            cells[KEY].number = unit % keys;
            cells[VALUE].number = unit * rows + row;
        }
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){1});
    return curator;
}

/* Far outside [-1, 1], and as unrelated as can be between one set of neighbours and another. */
static double wild_term(const void *candidate, const Neighbours *rows)
{
    uint64_t hash = scramble(scramble(*(const uint64_t *)candidate) ^ rows->row[VALUE].key);
    hash = scramble(hash ^ rows->other[VALUE].key);
    hash = scramble(hash ^ (rows->twin ? rows->twin[VALUE].key : 0));
    return hash % 9 == 0 ? NAN : hash % 2 ? INFINITY : -1e9;
}

/* The same seed gives the units that two tables share the same places in the sample. */
static double *exact_scores(int units, bool has_key)
{
    Curator *curator = holding(units, 1, 5, INFINITY);
    seed_strong_random(1);
    curator->budget->secret = secret_open();
    uint64_t salts[CANDIDATES];
    for (int i = 0; i < CANDIDATES; i++)
        salts[i] = i;
    RuleScores *scores = scores_open(curator, BOTH, 0.8);
    scores_add(
        scores,
        (Scoring){
            wild_term, salts, sizeof *salts, CANDIDATES, {BOTH.features, has_key}, .skipped = 3});
    double *sums = ALLOCATE(double, CANDIDATES);
    for (int i = 0; i < CANDIDATES; i++)
        sums[i] = measure_score(scores, i, 1);
    return sums;
}

static double widest_move(bool has_key)
{
    double widest = 0, *before = exact_scores(0, has_key);
    for (int units = 1; units <= UNITS; units++) {
        double *after = exact_scores(units, has_key);
        for (int i = 0; i < CANDIDATES; i++)
            widest = fmax(widest, fabs(after[i] - before[i]));
        before = after;
    }
    return widest;
}

static void a_unit_moves_a_score_by_just_its_sensitivity(void **state)
{
    assert_near(widest_move(false), PAIR_SENSITIVITY, 0);
    assert_near(widest_move(true), TWIN_SENSITIVITY, 0);
}

static double one_term(const void *candidate, const Neighbours *rows)
{
    return 1;
}

static void a_unit_lends_a_score_one_row(void **state)
{
    RuleScores *scores = scores_open(holding(UNITS, 7, 5, INFINITY), BOTH, 1);
    scores_add(scores, (Scoring){one_term, .candidate_count = 1});
    assert_near(measure_score(scores, 0, 1), UNITS - 1, 0);
}

static void a_score_has_the_noise_of_its_sensitivity(void **state)
{
    enum {
        TRIALS = 4000
    };
    Curator *curator = holding(UNITS, 1, 1, 1);
    RuleScores *scores = scores_open(curator, BOTH, 1);
    scores_add(scores, (Scoring){one_term, .candidate_count = 1, {BOTH.features, 1}, 1});
    double cost = curator_remaining(curator) / (TRIALS + 1), squares = 0;
    for (int i = 0; i < TRIALS; i++)
        squares += pow(measure_score(scores, 0, cost) - (UNITS - 1), 2);
    assert_near(sqrt(squares / TRIALS * cost), TWIN_SENSITIVITY, 0.35);
    assert_near(score_noise(scores, cost) * sqrt(cost), TWIN_SENSITIVITY, 1e-9);
}

static void only_frequent_tuples_are_released(void **state)
{
    ReleasedTuples exact =
        measure_tuples(holding(3000, 1, 3, 5), (TupleField[]){{KEY}, {VALUE}}, 2, 0.5);
    assert_int_equal(exact.count, 0);

    /* Of the octaves of 0 to 2047, those from 128 on hold at least 42 rows of each key. */
    ReleasedTuples ranged = measure_tuples(
        holding(2048, 1, 3, 5), (TupleField[]){{KEY}, {VALUE, .width = OCTAVE_WIDTH}}, 2, 0.5);
    int large = 0;
    for (const ReleasedTuple *tuple = ranged.tuples; tuple < ranged.tuples + ranged.count;
         tuple++) {
        assert_near(tuple->count, tuple->cells[VALUE].number / 3, 10);
        assert_true(tuple->cells[VALUE].number > 4);
        large += tuple->cells[VALUE].number >= 128;
    }
    assert_int_equal(large, 3 * 4);
}

static void a_range_holds_its_number(void **state)
{
    const double numbers[] = {0, -0.0, 1, 3.5, -3.5, -4, 1e-310, 1e300, -1e15};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        double number = numbers[i], start = range_start(number, OCTAVE_WIDTH);
        double end = start + range_length(start, OCTAVE_WIDTH);
        assert_between(number, fmin(start, end), fmax(start, end));
        assert_between(number - range_start(number, 0.25), 0, 0.25);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_unit_moves_a_score_by_just_its_sensitivity),
        cmocka_unit_test(a_unit_lends_a_score_one_row),
        cmocka_unit_test(a_score_has_the_noise_of_its_sensitivity),
        cmocka_unit_test(only_frequent_tuples_are_released),
        cmocka_unit_test(a_range_holds_its_number),
    };
    return cmocka_run_group_tests_name("scores", tests, NULL, NULL);
}
