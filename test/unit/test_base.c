#include <glob.h>

#include "support/unit.h"

#include "base/blas.h"
#include "base/bytes.h"
#include "base/parallel.h"
#include "base/simd.h"

static void bytes_are_little_endian_and_read_back(void **state)
{
    Writer writer = {0};
    write_unsigned(&writer, 0x010203, 3);
    write_double(&writer, -0.1);
    write_text(&writer, NULL);
    write_text(&writer, "");
    assert_memory_equal(writer.bytes, "\3\2\1", 3);

    Reader reader = {writer.bytes, writer.length};
    assert_int_equal(read_unsigned(&reader, 3), 0x010203);
    assert_true(read_double(&reader) == -0.1);
    assert_null(read_optional_text(&reader));
    assert_string_equal(read_text(&reader), "");
    assert_int_equal(reader.remaining, 0);
}

static void read_overlong_text(void *unused)
{
    read_text(&(Reader){(const uint8_t *)"\5\0\0\0abcd", 8});
}

static void reading_past_the_end_fails(void **state)
{
    Failure failure = catch_failure(read_overlong_text, NULL);
    assert_true(failure.raised);
    assert_int_equal(failure.fault, FAULT_DAMAGED_MODEL);
}

static void fast_maths_matches_the_c_library(void **state)
{
    for (int i = -3000; i <= 3000; i++) {
        double x = (float)(i / 100.0);
        assert_near(fast_exp(x) / exp(x), 1, 1e-5);
        assert_near(fast_log(exp(x)), x, 1e-5);
    }
}

static void multiply_follows_views_and_transposes(void **state)
{
    Matrix a = {(float[]){1, 2, 3, 4, 5, 6}, 2, 3, 3};
    Matrix product = {(float[]){1, 1}, 2, 1, 1};
    blas_load();
    multiply(product, 2, transposed(matrix_columns(a, 1, 2)), matrix_columns(a, 0, 1), 10);
    assert_near(product.values[0], 2 * (2 * 1 + 5 * 4) + 10, 0);
    assert_near(product.values[1], 2 * (3 * 1 + 6 * 4) + 10, 0);
}

static void count_visit(void *visits, int index, int thread)
{
    ((int *)visits)[index]++;
}

static void parallel_for_visits_each_index_once(void **state)
{
    int visits[100] = {0};
    for (int threads = 3; threads >= 1; threads--) {
        parallel_set_threads(threads);
        for (int round = 0; round < 20; round++)
            parallel_for(100, count_visit, visits);
    }
    for (int i = 0; i < 100; i++)
        assert_int_equal(visits[i], 60);
}

#define SIDE 40

static void square_a_constant(void *wrong_cells, int index, int thread)
{
    static _Thread_local float factor[SIDE * SIDE], product[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        factor[i] = (float)(index % 100);
    Matrix square = {factor, SIDE, SIDE, SIDE};
    multiply((Matrix){product, SIDE, SIDE, SIDE}, 1, transposed(square), square, 0);
    for (int i = 0; i < SIDE * SIDE; i++)
        ((int *)wrong_cells)[thread] += product[i] != SIDE * factor[0] * factor[0];
}

static int count_threads(void)
{
    glob_t tasks;
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    int count = (int)tasks.gl_pathc;
    globfree(&tasks);
    return count;
}

/* test-blas runs this on each of Debian's builds of OpenBLAS. */
static void products_are_right_in_threads_and_start_none(void **state)
{
    int wrong_cells[4] = {0};
    parallel_set_threads(4);
    blas_load();
    parallel_for(100000, square_a_constant, wrong_cells);
    assert_int_equal(count_threads(), 4);
    parallel_set_threads(1);
    assert_memory_equal(wrong_cells, (int[4]){0}, sizeof wrong_cells);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_little_endian_and_read_back),
        cmocka_unit_test(reading_past_the_end_fails),
        cmocka_unit_test(fast_maths_matches_the_c_library),
        cmocka_unit_test(multiply_follows_views_and_transposes),
        cmocka_unit_test(products_are_right_in_threads_and_start_none),
        cmocka_unit_test(parallel_for_visits_each_index_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
