#include "support/unit.h"

#include <float.h>

#include "base/common.h"
#include "domain/domain.h"

static Bin numbers(double low, double high, double step)
{
    return (Bin){BIN_NUMBERS, 1, low, high, step};
}

static void multiples_come_out_as_decimals(void **state)
{
    static const double expected[] = {-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6};
    Bin bin = numbers(-0.15, 0.6, 0.1);
    for (uint64_t eighth = 0; eighth < 8; eighth++) {
        double value = bin_number(&bin, eighth << 61);
        assert_memory_equal(&value, &expected[eighth], sizeof value);
    }
}

static void the_widest_ranges_do_not_overflow(void **state)
{
    static const double steps[] = {0, 1e-6, 1, 1e300};
    for (int i = 0; i < COUNT_OF(steps); i++) {
        Bin bin = numbers(-DBL_MAX, DBL_MAX, steps[i]);
        assert_between(bin_number(&bin, 0), -DBL_MAX, -1e308);
        assert_between(bin_number(&bin, UINT64_MAX), 1e308, DBL_MAX);
        assert_near(bin_restrict(&bin, 0, INFINITY), 0.5, 1e-6);
    }
}

static void restricting_counts_the_multiples_left(void **state)
{
    Bin bin = numbers(0, 0.9, 0.1);
    assert_true(bin_restrict(&bin, 0.31, 0.39) == 0);
    assert_true(bin_restrict(&bin, 1, 2) == 0);
    assert_near(bin_restrict(&bin, 0.3, 0.75), 0.5, 1e-15);
    assert_true(bin.low == 0.3 && bin.high == 0.7);

    bin = numbers(0, 1, 0);
    assert_between(bin_restrict(&bin, 0.25, 0.25), DBL_MIN, 1e-15);
    assert_true(bin_number(&bin, 12345) == 0.25);
}

static void nan_lies_above_infinity(void **state)
{
    Bin bin = numbers(NAN, NAN, 0);
    assert_true(bin_restrict(&bin, 0, INFINITY) == 0);
    assert_true(bin_restrict(&bin, NAN, NAN) == 1);
    assert_true(isnan(bin_number(&bin, 0)));

    bin = numbers(0, 9, 1);
    assert_true(bin_restrict(&bin, NAN, NAN) == 0);
    assert_near(bin_restrict(&bin, 5, NAN), 0.5, 0);
}

static Reader stored(Bin *bins, int count)
{
    Writer writer = {0};
    domain_write(&writer, &(Domain){&(DomainMode){bins, count}, 1, 0});
    return (Reader){writer.bytes, writer.length};
}

static void a_domain_reads_back(void **state)
{
    Bin bins[] = {numbers(1, 2, 0.5), {BIN_LABEL, 7, .label = ""}, {BIN_NULL, 2}};
    Reader reader = stored(bins, 3);
    DomainMode mode = domain_read(&reader).modes[0];
    assert_int_equal(reader.remaining, 0);
    assert_int_equal(mode.bin_count, 3);
    assert_true(mode.bins[0].low == 1 && mode.bins[0].high == 2 && mode.bins[0].step == 0.5);
    assert_string_equal(mode.bins[1].label, "");
    assert_int_equal(mode.bins[1].weight, 7);
    assert_int_equal(mode.bins[2].kind, BIN_NULL);
}

static void read_domain(void *reader)
{
    domain_read(reader);
}

static void bins_that_cannot_be_drawn_are_refused(void **state)
{
    Bin damaged[] = {numbers(2, 1, 0),  numbers(0, INFINITY, 0), numbers(0, NAN, 0),
                     numbers(0, 1, -1), numbers(0, 1, NAN),      numbers(1, 9, 10),
                     {BIN_RARE + 1, 1}, {BIN_NULL, 0},           {BIN_LABEL, 1}};
    for (int i = 0; i < COUNT_OF(damaged); i++) {
        Reader reader = stored(&damaged[i], 1);
        Failure failure = catch_failure(read_domain, &reader);
        assert_true(failure.raised && failure.fault == FAULT_DAMAGED_MODEL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multiples_come_out_as_decimals),
        cmocka_unit_test(the_widest_ranges_do_not_overflow),
        cmocka_unit_test(restricting_counts_the_multiples_left),
        cmocka_unit_test(nan_lies_above_infinity),
        cmocka_unit_test(a_domain_reads_back),
        cmocka_unit_test(bins_that_cannot_be_drawn_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
