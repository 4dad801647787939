#include "support/unit.h"

#include <float.h>

#include "base/common.h"
#include "domain/domain.h"

static Leaf numbers(double low, double high, double grain)
{
    return (Leaf){LEAF_NUMBERS, 1, low, high, grain};
}

static void multiples_come_out_as_decimals(void **state)
{
    static const double expected[] = {-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6};
    Leaf leaf = numbers(-0.15, 0.6, 0.1);
    for (uint64_t eighth = 0; eighth < 8; eighth++) {
        double value = leaf_number(&leaf, eighth << 61);
        assert_memory_equal(&value, &expected[eighth], sizeof value);
    }
}

static void the_widest_ranges_do_not_overflow(void **state)
{
    static const double grains[] = {0, 1e-6, 1, 1e300};
    for (int i = 0; i < COUNT_OF(grains); i++) {
        Leaf leaf = numbers(-DBL_MAX, DBL_MAX, grains[i]);
        assert_between(leaf_number(&leaf, 0), -DBL_MAX, -1e308);
        assert_between(leaf_number(&leaf, UINT64_MAX), 1e308, DBL_MAX);
        assert_near(leaf_restrict(&leaf, 0, INFINITY), 0.5, 1e-6);
    }
}

static void restricting_counts_the_multiples_left(void **state)
{
    Leaf leaf = numbers(0, 0.9, 0.1);
    assert_true(leaf_restrict(&leaf, 0.31, 0.39) == 0);
    assert_true(leaf_restrict(&leaf, 1, 2) == 0);
    assert_near(leaf_restrict(&leaf, 0.3, 0.75), 0.5, 1e-15);
    assert_true(leaf.low == 0.3 && leaf.high == 0.7);

    leaf = numbers(0, 1, 0);
    assert_between(leaf_restrict(&leaf, 0.25, 0.25), DBL_MIN, 1e-15);
    assert_true(leaf_number(&leaf, 12345) == 0.25);
}

static void nan_lies_above_infinity(void **state)
{
    Leaf leaf = numbers(NAN, NAN, 0);
    assert_true(leaf_restrict(&leaf, 0, INFINITY) == 0);
    assert_true(leaf_restrict(&leaf, NAN, NAN) == 1);
    assert_true(isnan(leaf_number(&leaf, 0)));

    leaf = numbers(0, 9, 1);
    assert_true(leaf_restrict(&leaf, NAN, NAN) == 0);
    assert_near(leaf_restrict(&leaf, 5, NAN), 0.5, 0);
}

static Reader stored(Leaf *leaves, int count)
{
    Writer writer = {0};
    domain_write(&writer, &(Domain){&(DomainMode){leaves, count}, 1, 0});
    return (Reader){writer.bytes, writer.length};
}

static void a_domain_reads_back(void **state)
{
    Leaf leaves[] = {numbers(1, 2, 0.5), {LEAF_LABEL, 7, .label = ""}, {LEAF_NULL, 2}};
    Reader reader = stored(leaves, 3);
    DomainMode mode = domain_read(&reader).modes[0];
    assert_int_equal(reader.remaining, 0);
    assert_int_equal(mode.leaf_count, 3);
    assert_true(mode.leaves[0].low == 1 && mode.leaves[0].high == 2 && mode.leaves[0].grain == 0.5);
    assert_string_equal(mode.leaves[1].label, "");
    assert_int_equal(mode.leaves[1].weight, 7);
    assert_int_equal(mode.leaves[2].kind, LEAF_NULL);
}

static void read_domain(void *reader)
{
    domain_read(reader);
}

static void leaves_that_cannot_be_drawn_are_refused(void **state)
{
    Leaf damaged[] = {numbers(2, 1, 0),   numbers(0, INFINITY, 0), numbers(0, NAN, 0),
                      numbers(0, 1, -1),  numbers(0, 1, NAN),      numbers(1, 9, 10),
                      {LEAF_RARE + 1, 1}, {LEAF_NULL, 0},          {LEAF_LABEL, 1}};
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
        cmocka_unit_test(leaves_that_cannot_be_drawn_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
