#include "support/unit.h"

#include "base/common.h"
#include "base/suggest.h"
#include "options/json.h"
#include "options/options.h"

static void parse(void *json)
{
    parse_options(json);
}

static void every_key_is_read(void **state)
{
    const Options *options = parse_options(
        "{\"columns\": {\"plan\": {\"categories\": \"public\"}, \"notes\": {\"skip\": true},"
        "  \"shop\": {\"parent\": \"shops_synth\"}},"
        " \"constraints\": [\"a < 5 AND b <> '\\\"-1'\"], \"one_hot\": [[\"x\", \"y\"]],"
        " \"target\": \"t\", \"unit\": \"u\", \"max_rows_per_unit\": 3.0, \"replace\": true,"
        " \"expected_rows\": 1e6, \"epochs\": 2, \"batch_size\": 64, \"latent_points\": 256,"
        " \"generator_layers\": [32, 16], \"critic_layers\": [8], \"domain_share\": 0.25,"
        " \"critic_share\": 0, \"lambda\": 0.5}");
    assert_int_equal(options->column_count, 3);
    assert_true(options->columns[0].skip && options->columns[1].public_categories);
    assert_string_equal(options->columns[2].parent, "shops_synth");
    assert_string_equal(options->constraints.items[0], "a < 5 AND b <> '\"-1'");
    assert_string_equal(options->one_hot[0].items[1], "y");
    assert_string_equal(options->target, "t");
    assert_string_equal(options->unit, "u");
    assert_true(options->max_rows_per_unit == 3 && options->replace);
    assert_true(options->expected_rows == 1e6);

    Settings settings = options->settings;
    assert_true(settings.epochs == 2 && settings.batch_size == 64 && settings.latent_points == 256);
    assert_true(settings.generator_layers.count == 2 && settings.generator_layers.widths[1] == 16);
    assert_true(settings.critic_layers.widths[0] == 8 && settings.domain_share == 0.25);
    assert_true(settings.has_critic_share && settings.has_lambda && settings.lambda == 0.5);
}

static void the_unit_cap_has_a_default(void **state)
{
    assert_int_equal(parse_options("{}")->max_rows_per_unit, 1);
    assert_int_equal(parse_options("{\"unit\": \"u\"}")->max_rows_per_unit, 5);
}

#define LONG_NUMBER "0.1000000000000000000000000000000000000000000000000000000000000000000000001"

static void numbers_keep_every_digit(void **state)
{
    const ColumnOptions *column =
        parse_options("{\"columns\": {\"1\": {\"min\": -9007199254740993, \"max\": " LONG_NUMBER
                      ", \"categories\": [1.50, null, \"2\", true, 1e400]}}}")
            ->columns;
    assert_string_equal(column->name, "1");
    assert_string_equal(column->min, "-9007199254740993");
    assert_string_equal(column->max, LONG_NUMBER);
    const char *expected[] = {"1.50", "2", "true", "1e400"};
    assert_int_equal(column->categories.count, COUNT_OF(expected));
    for (int index = 0; index < COUNT_OF(expected); index++)
        assert_string_equal(column->categories.items[index], expected[index]);
}

static void mistakes_are_named(void **state)
{
    static const char *const CASES[][2] = {
        {"[]", "must be a JSON object"},
        {"{} x", "not valid JSON"},
        {"{\"epochs\": 1-2}", "not valid JSON"},
        {"{\"epochs\": \"\\", "not valid JSON"},
        {"{\"epochs\": 1, \"epochs\": 2}", "\"epochs\" is given twice"},
        {"{\"Epochs\": 1}", "unknown option \"Epochs\""},
        {"{\"epochs\": 1.5}", "whole number from 1 to 10000"},
        {"{\"epochs\": 1e999}", "whole number from 1 to 10000"},
        {"{\"unit\": 3}", "\"unit\" must be a non-empty string"},
        {"{\"replace\": 1}", "true or false"},
        {"{\"max_rows_per_unit\": 2}", "needs option \"unit\""},
        {"{\"critic_layers\": [1, 1, 1, 1, 1]}", "1 to 4 layer widths"},
        {"{\"one_hot\": [\"a\", \"b\"]}", "list of lists"},
        {"{\"constraints\": [1]}", "made of strings"},
        {"{\"columns\": {\"a\": true}}", "\"a\" must be an object"},
        {"{\"columns\": {\"a\": {\"min\": []}}}", "\"a.min\" must be a number or a string"},
        {"{\"columns\": {\"a\": {\"categories\": [null]}}}", "other than null"},
        {"{\"columns\": {\"a\": {\"categories\": [[]]}}}", "strings, numbers or booleans"},
    };
    for (int index = 0; index < COUNT_OF(CASES); index++) {
        Failure failure = catch_failure(parse, (void *)CASES[index][0]);
        assert_true(failure.raised && failure.fault == FAULT_INVALID_ARGUMENT);
        if (!strstr(failure.message, CASES[index][1]))
            assert_string_equal(failure.message, CASES[index][1]);
    }
}

static void a_misspelt_key_gets_the_nearest(void **state)
{
    static const char *const CASES[][2] = {
        {"{\"epocs\": 1}", "Did you mean \"epochs\"?"},
        {"{\"TARGET\": 1}", "Did you mean \"target\"?"},
        {"{\"max_rows\": 1}", "Did you mean \"max_rows_per_unit\"?"},
        {"{\"columns\": {\"a\": {\"minimum\": 1}}}", "Did you mean \"min\"?"},
    };
    for (int index = 0; index < COUNT_OF(CASES); index++)
        assert_string_equal(catch_failure(parse, (void *)CASES[index][0]).hint, CASES[index][1]);
    assert_null(suggest_name("a", NULL, 0));
    assert_null(suggest_name("seed", (const char *[]){"target", "unit", "epochs"}, 3));
    assert_non_null(strstr(catch_failure(parse, "{\"seed\": 1}").hint, "columns, constraints"));
}

static void oversized_options_are_refused(void **state)
{
    char *json = memset(allocate(MAX_JSON_BYTES + 2, 1), '[', MAX_JSON_BYTES + 1);
    assert_int_equal(catch_failure(parse, json).fault, FAULT_LIMIT_EXCEEDED);
    assert_non_null(strstr(catch_failure(parse, json + 1).message, "nest too deeply"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read),
        cmocka_unit_test(the_unit_cap_has_a_default),
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_misspelt_key_gets_the_nearest),
        cmocka_unit_test(oversized_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
