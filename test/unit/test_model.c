#include "support/unit.h"

#include "base/common.h"
#include "support/example_model.h"

static void read_model(void *stored)
{
    model_read(((Writer *)stored)->bytes, ((Writer *)stored)->length);
}

static void assert_refused(Writer stored, const char *reason)
{
    Failure failure = catch_failure(read_model, &stored);
    assert_true(failure.raised);
    assert_non_null(strstr(failure.message, reason));
}

static void a_model_reads_back_to_the_same_bytes(void **state)
{
    Model *models[] = {example_mixture(9), example_tree()};
    for (int i = 0; i < COUNT_OF(models); i++) {
        Writer first = model_write(models[i]);
        Model *model = model_read(first.bytes, first.length);
        Writer second = model_write(model);
        assert_memory_equal(first.bytes, "DPSYNTH\n\2\0\0\0", 12);
        assert_int_equal(second.length, first.length);
        assert_memory_equal(second.bytes, first.bytes, first.length);
        assert_true(model->parameters[1] == -2);
    }
}

static void every_changed_byte_and_every_truncation_is_refused(void **state)
{
    Writer stored = model_write(example_tree());
    for (size_t i = 0; i < stored.length; i++) {
        assert_refused((Writer){stored.bytes, i}, "model");
        stored.bytes[i] ^= 4;
        assert_refused(stored, i < 8 ? "not a dpsynth model" : i < 12 ? "version" : "checksum");
        stored.bytes[i] ^= 4;
    }
    assert_refused((Writer){stored.bytes, MAX_MODEL_BYTES + 1}, "over the limit");
}

static void a_right_checksum_does_not_excuse_a_wrong_model(void **state)
{
    Model *model = example_tree();
    model->network.nodes[4].feature = 3;
    assert_refused(model_write(model), "does not match its features");

    model = example_tree();
    model->network.nodes[4].parents[2] = 3;
    assert_refused(model_write(model), "not a junction tree");

    model = example_tree();
    model->network.nodes[1].parents[0] = 1;
    assert_refused(model_write(model), "out of order");

    model = example_tree();
    memset(model->network.nodes[1].weights, 0, EXAMPLE_MODES * sizeof(uint16_t));
    assert_refused(model_write(model), "all zero");

    model = example_tree();
    model->domains[1] = model->domains[0];
    assert_refused(model_write(model), "does not suit");

    model = example_tree();
    model->epsilon = NAN;
    assert_refused(model_write(model), "epsilon");
}

static void the_tables_of_one_training_are_stored_together(void **state)
{
    Model *tables[] = {example_tree(), example_mixture(9)};
    for (int i = 0; i < COUNT_OF(tables); i++) {
        tables[i]->tables = tables;
        tables[i]->table_count = COUNT_OF(tables);
        tables[i]->unit = "patient";
    }
    tables[0]->is_hidden = true;
    tables[1]->name = "visits";
    Writer stored = model_write(tables[1]);
    const Model *model = model_read(stored.bytes, stored.length);
    assert_string_equal(model->name, "visits");
    assert_ptr_equal(model_table(model, model->position), model);
    assert_int_equal(model_table(model, 0)->network.node_count, tables[0]->network.node_count);
    assert_string_equal(model_table(model, 0)->unit, "patient");

    tables[1]->is_hidden = true;
    assert_refused(model_write(tables[1]), "hidden");
}

static void measurements_are_kept_and_checked(void **state)
{
    Model *model = example_tree();
    uint8_t groups[EXAMPLE_MODES] = {0, 1};
    NoisyMarginal measurement = {1,   (int[]){2}, (int[]){2},       (uint8_t *[]){groups},
                                 3.5, true,       (float[]){-1, 40}};
    model->measurements = &measurement;
    model->measurement_count = 1;
    Writer stored = model_write(model);
    const NoisyMarginal *kept = model_read(stored.bytes, stored.length)->measurements;
    assert_true(kept->held_out && kept->deviation == 3.5 && kept->counts[1] == 40);
    assert_memory_equal(kept->groups[0], groups, model->domains[2].mode_count);

    groups[0] = 2;
    assert_refused(model_write(model), "measurement");
}

static void quantising_keeps_ratios_and_zeros(void **state)
{
    uint16_t weights[4];
    quantise_weights(weights, (float[]){1e-30F, 0, 3e-30F, NAN}, 4);
    assert_memory_equal(weights, ((uint16_t[]){21845, 0, 65535, 0}), sizeof weights);
    quantise_weights(weights, (float[]){0, 0}, 2);
    assert_true(weights[0] > 0 && weights[1] == weights[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_reads_back_to_the_same_bytes),
        cmocka_unit_test(every_changed_byte_and_every_truncation_is_refused),
        cmocka_unit_test(a_right_checksum_does_not_excuse_a_wrong_model),
        cmocka_unit_test(the_tables_of_one_training_are_stored_together),
        cmocka_unit_test(measurements_are_kept_and_checked),
        cmocka_unit_test(quantising_keeps_ratios_and_zeros),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    release_all();
    return failures;
}
