#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "discovery/text_shapes.h"

#define MAX_VALUES 4

static ShapeKind kind_of(const char *text)
{
    char label[MAX_SHAPE_BYTES];
    return shape_of(text, strlen(text), label);
}

static FoundFormat format_of(const char *const *values)
{
    ReleasedLabel shapes[MAX_VALUES];
    int count = 0;
    for (; count < MAX_VALUES && values[count]; count++) {
        shapes[count] = (ReleasedLabel){allocate(MAX_SHAPE_BYTES, 1), .count = 100};
        ShapeKind kind = shape_of(values[count], strlen(values[count]), shapes[count].label);
        assert_true(kind == SHAPE_TIME || kind == SHAPE_NUMBER);
    }
    return merge_shapes(shapes, count);
}

static void values_together_settle_a_format(void **state)
{
    static const struct {
        const char *pattern, *values[MAX_VALUES];
    } CASES[] = {
        {"DD/MM/YYYY", {"01/02/2024", "03/04/2024", "13/02/2024"}},
        {"MM/DD/YYYY", {"01/02/2024", "02/13/2024"}},
        {"DD.MM.YYYY", {"01.02.2024"}},
        {"FMDD-FMMM-YYYY", {"11-12-2024", "30-1-2024"}},
        {"FMDD FMMonth YYYY", {"17 May 2024", "1 June 2024"}},
        {"DDMONYYYY", {"31JAN2024"}},
        {"Mon-YYYY", {"Jan-2024"}},
        {"YYYY-MM", {"2024-01"}},
        {"YYYYMMDDHH24MISS", {"20240131235959"}},
        {"YYYY-MM-DD HH24:MI:SS.FF6\"+00\"",
         {"2024-01-31 10:00:00+00", "2024-01-31 10:00:00.123456+00"}},
        {"YYYY-MM-DD\"T\"HH24:MI:SS.FF6\"0\"\"Z\"", {"2024-01-31T10:00:00.1234567Z"}},
        {"FMHH12:MIam", {"9:05pm", "11:00am"}},
        {"#0", {" 7 ", "-1234"}},
        {"#0.0#", {"1.5", "2.25"}},
        {"#0.000", {"1.234"}},
        {"#,##0", {"950", "1,234", "1,234,567"}},
        {"R$ #.##0,00", {"R$ 9,50", "R$ 1.234,50"}},
        {"USD #'##0.00", {"USD 1'234.50", "USD -2.00"}},
        {"£#0.00", {"-£3.10"}},
        {"#0.# kg", {"80 kg", "80.5 kg"}},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(format_of(CASES[i].values).pattern, CASES[i].pattern);
}

static void codes_are_neither_times_nor_numbers(void **state)
{
    static const char *const CODES[] = {
        "007",
        "A17",
        "INV-123",
        "1.2.10",
        "10.0.0.1",
        "555-0100",
        "2024-13-01",
        "078-05-1120",
        "12 Main Street",
        "25:61",
        "+4915112345678",
        "1234567890123456",
    };
    for (int i = 0; i < COUNT_OF(CODES); i++)
        assert_string_equal(kind_of(CODES[i]) == SHAPE_OTHER ? "" : CODES[i], "");
    assert_true(format_of((const char *[]){"90210", "10001", NULL}).is_code);
    assert_false(format_of((const char *[]){"90210", "100", NULL}).is_code);
    assert_int_equal(kind_of("n/a"), SHAPE_BLANK);
    assert_int_equal(kind_of(" {} "), SHAPE_DOCUMENT);
}

static void any_text_has_a_shape_that_fits_its_label(void **state)
{
    static const char *const PIECES[] = {"2024",      "01",        "31", "9", "000", "-", "/",
                                         ".",         ",",         ":",  " ", "T",   "Z", "PM",
                                         "September", "Wednesday", "$",  "€", "+"};
    Random random = {1};
    int formatted = 0;
    for (int trial = 0; trial < 200000; trial++) {
        char text[256], label[MAX_SHAPE_BYTES];
        char *end = text;
        for (int left = 1 + (int)random_below(&random, 12); left > 0; left--)
            end = stpcpy(end, PIECES[random_below(&random, COUNT_OF(PIECES))]);
        ShapeKind kind = shape_of(text, end - text, label);
        if (kind != SHAPE_TIME && kind != SHAPE_NUMBER)
            continue;
        formatted++;
        assert_non_null(memchr(label, 0, sizeof label));
        assert_non_null(merge_shapes(&(ReleasedLabel){label, .count = 1}, 1).pattern);
    }
    assert_true(formatted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_together_settle_a_format),
        cmocka_unit_test(codes_are_neither_times_nor_numbers),
        cmocka_unit_test(any_text_has_a_shape_that_fits_its_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
