/* Every seed is fixed, so these tests cannot fail by chance. */
#include "support/unit.h"

#include "base/common.h"
#include "model/chances.h"
#include "model/replica.h"
#include "model/sampler.h"
#include "support/example_model.h"

#define MEASURED_ROWS 9000
#define DRAWS 20000
#define REPLICAS 40

/* As if each feature had been counted with this noise. */
static Model *measured(Model *model, double deviation)
{
    static uint8_t modes[EXAMPLE_MODES] = {0, 1, 2}, *groups = modes;
    static float counts[EXAMPLE_MODES] = {3000, 3000, 3000};
    static int size = EXAMPLE_MODES;
    model->row_count = MEASURED_ROWS;
    model->measurements = ALLOCATE(NoisyMarginal, EXAMPLE_FEATURES);
    model->measurement_count = EXAMPLE_FEATURES;
    for (int i = 0; i < EXAMPLE_FEATURES; i++)
        model->measurements[i] = (NoisyMarginal){
            1, duplicate(&i, 1, sizeof i), &size, &groups, deviation, .counts = counts};
    return model;
}

/* The share of drawn rows in which both features are NULL. They may be the same. */
static double null_share(const Model *model, int first, int second)
{
    Sampler *sampler = sampler_open(model, 0, NULL, NULL, 0);
    int count = 0;
    for (int row = 0; row < DRAWS; row++) {
        Draw draws[EXAMPLE_FEATURES];
        sampler_draw(sampler, row, 0, draws);
        count += draws[first].bin->kind == BIN_NULL && draws[second].bin->kind == BIN_NULL;
    }
    return (double)count / DRAWS;
}

static void raking_sets_the_shares_and_keeps_the_rest_given_them(void **state)
{
    const double wanted[EXAMPLE_MODES] = {0.1, 0.2, 0.7};
    Model *models[] = {example_mixture(7), example_tree()};
    for (int i = 0; i < COUNT_OF(models); i++) {
        Model *model = models[i];
        double given = null_share(model, 4, 1) / null_share(model, 4, 4);
        NodeChances *nodes = chances_open(&model->network);
        chances_rake(nodes, model->network.node_count - 1, wanted);
        chances_close(nodes, &model->network);
        assert_near(null_share(model, 4, 4), 0.7, 0.005);
        assert_near(null_share(model, 4, 1) / 0.7, given, 0.01);
    }
}

static void assert_same_bytes(Writer first, Writer second)
{
    assert_int_equal(first.length, second.length);
    assert_memory_equal(first.bytes, second.bytes, first.length);
}

static void a_replica_is_a_valid_model_and_leaves_its_own_unchanged(void **state)
{
    const double deviations[] = {0, 30, 1e6};
    for (int number = 1; number <= 12; number++) {
        Model *model =
            measured(number % 2 ? example_tree() : example_mixture(7), deviations[number % 3]);
        Writer before = model_write(model), replica = model_write(make_replica(model, number));
        model_read(replica.bytes, replica.length);
        assert_same_bytes(model_write(make_replica(model, number)), replica);
        assert_same_bytes(model_write(model), before);
    }
}

static void shares_and_row_counts_vary_as_much_as_their_noise(void **state)
{
    const double deviations[] = {100, 400};
    for (int i = 0; i < COUNT_OF(deviations); i++) {
        Model *model = measured(example_tree(), deviations[i]);
        double share = null_share(model, 2, 2), share_squares = 0, row_squares = 0;
        for (int number = 1; number <= REPLICAS; number++) {
            const Model *replica = make_replica(model, number);
            share_squares += pow(null_share(replica, 2, 2) - share, 2);
            row_squares += pow((double)replica->row_count - MEASURED_ROWS, 2);
        }
        assert_between(sqrt(share_squares / REPLICAS) * MEASURED_ROWS / deviations[i], 0.7, 2);
        assert_between(sqrt(row_squares / REPLICAS) / deviations[i], 0.5, 1.1);
    }
}

static void only_measured_models_have_replicas(void **state)
{
    assert_false(has_replicas(example_tree()));
    Model *model = measured(example_tree(), 1);
    assert_true(has_replicas(model));
    model->method = "patectgan";
    assert_false(has_replicas(model));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(raking_sets_the_shares_and_keeps_the_rest_given_them),
        cmocka_unit_test(a_replica_is_a_valid_model_and_leaves_its_own_unchanged),
        cmocka_unit_test(shares_and_row_counts_vary_as_much_as_their_noise),
        cmocka_unit_test(only_measured_models_have_replicas),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    release_all();
    return failures;
}
