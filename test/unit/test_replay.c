/*
 * Given the same outputs of its mechanisms, a training must do the same on neighbouring tables: the
 * same calls and the same model, from inputs that differ by no more than they were declared to.
 */
#include "support/unit.h"

#include "base/common.h"
#include "methods/gan/critic_loss.h"
#include "privacy/marginals.h"
#include "privacy/rows.h"
#include "privacy/state.h"
#include "support/curators.h"
#include "support/people.h"
#include "support/tape.h"

#define AMPLE_MEMORY (1 << 24)
#define MOST_REPEATS 40

typedef struct Scenario {
    int units, longest_unit;
    Terms terms;
    size_t memory;
} Scenario;

static const Scenario SCENARIOS[] = {
    {700, 1, {8, 1e-6, 1}, AMPLE_MEMORY},
    {400, 5, {20, 1e-6, 3}, AMPLE_MEMORY},
    {0, 1, {1, 1e-6, 1}, AMPLE_MEMORY},
    {500, 3, {20, 1e-6, 2}, 50000}, /* holds about three quarters of the units */
};

#define NUMBER(value) ((Cell){.number = (value)})

/* The extra unit repeats one of these: up to MOST_REPEATS times, if units may have several rows. */
static Person awkward_person(int index)
{
    const Person people[] = {
        {0, NUMBER(32767), NUMBER(1e308), 2, 1, "Atlantis", "canary@example.com"},
        {0, NUMBER(-32768), CELL_NULL, 0, 0, NULL, NULL},
        {0, NUMBER(INFINITY), NUMBER(NAN), 2, 1, "Lima", ""},
        {0, NUMBER(35), NUMBER(-0.123456789), 1, 1, "Pune", "person1@example.com"},
    };
    return people[index];
}
#define AWKWARD_PEOPLE 4
#define NOBODY (-1)

/* A unit whose tag comes from this stream survives sampling. */
static Secret *stream_with_low_tag(void)
{
    uint64_t seed = 0;
    do
        seed_strong_random(++seed);
    while (secret_bits(secret_open()) > UINT64_MAX / 4);
    seed_strong_random(seed);
    return secret_open();
}

/* Leaves the secret stream and the noisy count where they would be without the unit. */
static void take_in_extra_unit(Curator *curator, Intake *intake, Person person)
{
    int cap = curator_max_rows_per_unit(curator);
    Person rows[MOST_REPEATS];
    for (int row = 0; row < MOST_REPEATS; row++)
        rows[row] = person;
    Secret *stream = curator->budget->secret;
    curator->budget->secret = stream_with_low_tag();
    curator->count_noise -= cap;
    take_in_people(intake, (People){rows, cap > 1 ? MOST_REPEATS : 1});
    secret_close(curator->budget->secret);
    curator->budget->secret = stream;
}

static Writer train(const Method *method, const Scenario *scenario, int extra)
{
    seed_strong_random(1);
    Curator *curator = sole_curator(scenario->terms, PERSON_FEATURES);
    Intake *intake = intake_open(curator, scenario->memory);
    if (extra != NOBODY)
        take_in_extra_unit(curator, intake, awkward_person(extra));
    take_in_people(intake, ordinary_people(scenario->units, scenario->longest_unit));
    intake_close(intake);

    /* If sampling dropped the extra unit, the test would show nothing. */
    if (extra != NOBODY)
        assert_true(curator->rows.cells[AGE][0].key == awkward_person(extra).age.key);
    tape_set_extra_units(extra != NOBODY);
    Writer model = model_write(synthesize_people(method, curator));
    curator_close(curator);
    return model;
}

static void assert_replays(const Method *method, const Scenario *scenario, int extra, Writer model)
{
    tape_replay();
    Writer again = train(method, scenario, extra);
    assert_between(tape_finish_replay(), 0.3, 1 + 1e-9);
    assert_int_equal(again.length, model.length);
    assert_true(memcmp(again.bytes, model.bytes, model.length) == 0);
}

static void neighbours_replay_alike(void **state)
{
    const Method *method = *state;
    /* Sanitizers get one pair of the last scenario, which runs most code. */
    for (const Scenario *scenario = SCENARIOS + (THOROUGH ? 0 : COUNT_OF(SCENARIOS) - 1);
         scenario < SCENARIOS + COUNT_OF(SCENARIOS); scenario++) {
        if (THOROUGH) {
            tape_record();
            Writer model = train(method, scenario, NOBODY);
            for (int extra = 0; extra < AWKWARD_PEOPLE; extra++)
                assert_replays(method, scenario, extra, model);
        }

        /* The other way round, what was released must be there without the unit too. */
        tape_record();
        assert_replays(method, scenario, NOBODY, train(method, scenario, 0));
        release_all();
    }
}

static void the_default_method_replays_every_kind_of_mechanism(void **state)
{
    tape_record();
    train(METHODS[0], &SCENARIOS[0], NOBODY);
    const char *const calls[] = {"count", "keys", "gaussian", "choices", "batch", "gradient"};
    for (int i = 0; i < COUNT_OF(calls); i++)
        assert_true(tape_holds(calls[i]));
}

static int key_as_mode(const void *context, Cell cell)
{
    return (int)cell.key;
}

static void take_one_huge_step(const Critic *critic, int extra_units)
{
    Curator *curator = sole_curator((Terms){1, 1e-6, 1}, 1);
    Intake *intake = intake_open(curator, SIZE_MAX);
    Random random = {1};
    for (int row = -extra_units; row < 500000; row++) {
        intake_start_unit(intake);
        intake_next_row(intake)->key = row < 0 ? 2 : random_below(&random, 2);
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){0, 0.5, 1, 1});
    tape_set_extra_units(extra_units);
    curator_code_feature(curator, 0, (Binning){3, key_as_mode});
    measure_gradient(sgd_open(curator, critic_on_real_rows(critic)), 1e-3F,
                     ALLOCATE(float, critic->parameter_count));
}

static void rounding_in_a_huge_batch_stays_within_the_sensitivity(void **state)
{
    blas_load();
    Critic critic = {{1, (int[]){0, 3}}, (const float[]){0.3F, 0.6F, 0.1F}, 1, {8}};
    critic_initialise(&critic, &(Random){1});
    tape_record();
    take_one_huge_step(&critic, 0);
    tape_replay();
    take_one_huge_step(&critic, 1);
    assert_between(tape_finish_replay(), 0.998, 1);
}

/*
 * Every row has "both" in two features, and a label that may never be released in the third. The
 * extra unit repeats that as often as it may.
 */
static void search_jointly(int extra_units, LabelSearch *searches)
{
    seed_strong_random(1);
    Curator *curator = sole_curator((Terms){8, 1e-6, 3}, 3);
    Intake *intake = intake_open(curator, SIZE_MAX);
    curator->count_noise -= 3 * extra_units;
    for (int unit = 0; unit < 3000 + extra_units; unit++) {
        intake_start_unit(intake);
        for (int row = 0; row < (unit < 3000 ? 1 : 3); row++) {
            Cell *cells = intake_next_row(intake);
            cells[0] = cells[1] = intake_label(intake, "both", 4);
            cells[2] = intake_label(intake, NULL, 0);
        }
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){1});
    curator->lots = ALLOCATE(int, 3000 + extra_units);
    for (int unit = 0; unit < 3000 + extra_units; unit++)
        curator->lots[unit] = unit;
    for (int feature = 0; feature < 3; feature++)
        searches[feature] = (LabelSearch){feature, EVERY_CELL};
    measure_labels_jointly(curator, searches, 3, curator_remaining(curator));
    curator_close(curator);
}

static void a_joint_search_counts_each_row_in_one_feature(void **state)
{
    LabelSearch searches[3];
    tape_record();
    search_jointly(0, searches);
    for (int feature = 0; feature < 2; feature++) {
        assert_int_equal(searches[feature].found.count, 1);
        assert_string_equal(searches[feature].found.labels->label, "both");
        assert_near(searches[feature].found.labels->count, 1500, 170);
    }
    assert_int_equal(searches[2].found.count, 0);
    tape_replay();
    search_jointly(1, searches);
    assert_between(tape_finish_replay(), 0.99, 1 + 1e-9);
}

int main(void)
{
    struct CMUnitTest tests[32] = {
        cmocka_unit_test(the_default_method_replays_every_kind_of_mechanism),
        cmocka_unit_test(rounding_in_a_huge_batch_stays_within_the_sensitivity),
        cmocka_unit_test(a_joint_search_counts_each_row_in_one_feature),
    };
    size_t count = 3;
    for (const Method *const *method = METHODS; *method; method++)
        if ((*method)->is_private)
            tests[count++] = (struct CMUnitTest){(*method)->name, neighbours_replay_alike,
                                                 .initial_state = (void *)*method};
    return _cmocka_run_group_tests("replay", tests, count, NULL, NULL);
}
