#include "support/unit.h"

#include <float.h>

#include "base/common.h"
#include "base/parallel.h"
#include "metrics/compare.h"
#include "metrics/kolmogorov.h"
#include "metrics/neighbours.h"
#include "metrics/projection.h"

#define COLUMNS 6

static const Variable VARIABLES[COLUMNS] = {{"a", true},  {"b", true},  {"c", true},
                                            {"d", false}, {"e", false}, {"f", false}};
static const double EXTREMES[] = {NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, 1e-310, 0};

/* Each column gets a style: ties, gaps too fine for a float, extremes, or a constant. */
static Table awkward_table(uint64_t styles, uint64_t seed, int rows)
{
    Table table = {VARIABLES, COLUMNS, rows, rows, ALLOCATE(double, rows *COLUMNS)};
    Random random = {seed};
    for (int i = 0; i < rows * COLUMNS; i++) {
        int column = i % COLUMNS;
        double few = (double)random_below(&random, 3), many = (double)random_below(&random, 200);
        double extreme = EXTREMES[random_below(&random, COUNT_OF(EXTREMES))];
        const double by_style[] = {few,      many, few + many * 1e-10, many < 5 ? extreme : many,
                                   many < 1, 7};
        table.cells[i] = by_style[scramble(styles * COLUMNS + column) % COUNT_OF(by_style)];
    }
    return table;
}

typedef struct TableSource {
    RowSource source;
    Table table;
} TableSource;

static void scan_table(RowSource *source, RowSink *sink)
{
    const Table *table = &((TableSource *)source)->table;
    for (int row = 0; row < table->rows; row++)
        if (!sink->wants_row || sink->wants_row(sink))
            sink->take_row(sink, table_row(table, row));
}

static Comparison compare_tables(Table real, Table synthetic, const ComparisonSettings *settings)
{
    return compare_sources(&(TableSource){{scan_table}, real}.source,
                           &(TableSource){{scan_table}, synthetic}.source, NULL, settings);
}

static double value_of(const Comparison *comparison, const char *metric)
{
    return find_score(&comparison->scores, metric, NULL)->value;
}

static void assert_search_is_exact(const Space *space, const Table *real, const Table *other)
{
    Probes *probes = choose_probes(space, real, real->rows);
    Search *search = search_open(probes);
    for (int row = 0; row < other->rows; row++)
        search_add(search, table_row(other, row));
    search_finish(search);
    for (int probe = 0; probe < probes->table.rows; probe++) {
        double nearest = INFINITY;
        int matches = 0;
        for (int row = 0; row < other->rows; row++) {
            double distance =
                squared_distance(space, table_row(&probes->table, probe), table_row(other, row));
            matches += distance == 0;
            nearest = distance > 0 ? LESSER(nearest, distance) : nearest;
        }
        assert_int_equal(search_matches(search, probe), matches);
        assert_true(search_nearest(search, probe) == nearest);
    }
}

static void search_equals_brute_force(void **state)
{
    for (int seed = 0; seed < 60; seed++) {
        parallel_set_threads(1 + (seed % 10 == 0));
        Table real = awkward_table(seed, 1, seed % 4 ? 600 : 100); /* with and without clusters */
        Table other = awkward_table(seed + (seed % 3 == 0), 2, 600);
        Space *space = space_open(&real, (DistanceSettings){.unscaled = seed % 2});
        if (space)
            assert_search_is_exact(space, &real, &other);
        release_all();
    }
    parallel_set_threads(1);
}

static void every_score_is_a_number_or_has_a_reason(void **state)
{
    static const int SIZES[] = {0, 1, 2, 3, 40};
    for (int seed = 0; seed < 100; seed++) {
        ComparisonSettings settings = default_comparison(VARIABLES, COLUMNS, false);
        settings.wants_attribution = settings.wants_utility = true;
        settings.attribution = (AttributionSettings){(int[]){0, 3}, 2, 4};
        settings.utility = (UtilitySettings){seed % COLUMNS, 2, 100, seed % 2, seed % 3};
        Comparison result =
            compare_tables(awkward_table(seed, 1, SIZES[seed % 5]),
                           awkward_table(seed + seed / 50, 2, SIZES[seed / 5 % 5]), &settings);
        for (int i = 0; i < result.scores.count; i++)
            assert_int_equal(!!isnan(result.scores.items[i].value),
                             !!result.scores.items[i].reason);
        if (result.tables[REAL].rows > 0)
            assert_between(project_tables(result.tables, 30).explained[0], 0, 1.001);
        release_all();
    }
}

static void many_categories_lower_the_rows_tested(void **state)
{
    Table table = {VARIABLES + 3, 2, 6000, 6000, ALLOCATE(double, 2 * 6000)};
    for (int i = 0; i < 2 * table.rows; i++)
        table.cells[i] = i;
    ComparisonSettings settings = default_comparison(table.variables, 2, false);
    settings.risk.work = 1e10;
    settings.wants_pairs = settings.wants_questions = false;
    Comparison comparison = compare_tables(table, table, &settings);
    assert_in_range((int)value_of(&comparison, "risk_rows"), 1000, 3000);
    assert_true(value_of(&comparison, "identifiability") == 1);
}

static void a_brief_comparison_of_a_large_table_claims_nothing_about_copies(void **state)
{
    Table table = awkward_table(1, 1, 500);
    ComparisonSettings settings = default_comparison(VARIABLES, COLUMNS, true);
    settings.risk.most_cells = 1000;
    Comparison comparison = compare_tables(table, table, &settings);
    assert_true(isnan(value_of(&comparison, "identifiability")));
    assert_true(value_of(&comparison, "column_shapes") == 1);
}

static Table continuous_table(uint64_t seed, int rows)
{
    Table table = awkward_table(0, seed, rows);
    Random random = {seed};
    for (int i = 0; i < rows * COLUMNS; i++)
        table.cells[i] =
            i % COLUMNS < 3 ? random_normal(&random) : (double)random_below(&random, 3);
    return table;
}

static void a_small_sample_still_finds_every_copy(void **state)
{
    ComparisonSettings settings = default_comparison(VARIABLES, COLUMNS, false);
    settings.sample_rows = 500;
    Table real = continuous_table(1, 20000);
    Comparison copy = compare_tables(real, shuffled_rows(&real, real.rows), &settings);
    assert_true(value_of(&copy, "original_rows_sampled") == 500);
    assert_true(value_of(&copy, "identifiability") == 1);
    assert_true(value_of(&copy, "exact_match_rate") == 1);
    assert_near(value_of(&copy, "identifiability_baseline"), 0.5, 0.08);

    Comparison fresh = compare_tables(real, continuous_table(2, 20000), &settings);
    assert_near(value_of(&fresh, "identifiability"), 0.5, 0.08);
    release_all();
}

static void a_large_synthetic_table_lowers_the_rows_tested(void **state)
{
    ComparisonSettings settings = default_comparison(VARIABLES, COLUMNS, false);
    settings.risk.fewest_tested = 100;
    settings.risk.work = 2e8;
    Comparison result =
        compare_tables(continuous_table(1, 1000), continuous_table(2, 19000), &settings);
    assert_between(value_of(&result, "risk_rows"), 100, 500);
    assert_near(value_of(&result, "identifiability"), 0.95, 0.04);
    assert_near(value_of(&result, "identifiability_baseline"), 0.95, 0.04);
    release_all();
}

static void a_sample_is_drawn_from_the_whole_table(void **state)
{
    TableSource source = {{scan_table}, continuous_table(1, 10000)};
    for (int row = 0; row < source.table.rows; row++)
        table_row(&source.table, row)[0] = row;
    Table sample = draw_sample(&source.source, VARIABLES, COLUMNS, 1000, NULL);
    assert_int_equal(sample.total_rows, 10000);
    assert_between(ks_statistic(sorted_column(&sample, 0), sorted_column(&source.table, 0)), 0,
                   0.06);
    release_all();
}

static void numbers_sort_across_signs_and_sizes(void **state)
{
    double values[] = {3, -1e-310, INFINITY, -2, 0, -DBL_MAX, 1e-310, -3, 2};
    sort_numbers(values, COUNT_OF(values));
    for (int i = 1; i < COUNT_OF(values); i++)
        assert_true(values[i - 1] < values[i]);
}

static void p_value_counts_the_orderings(void **state)
{
    enum {
        FIRST = 5,
        SECOND = 7,
        ORDERINGS = 792
    };
    int reaching[FIRST * SECOND + 1] = {0};
    for (unsigned order = 0; order < 1 << (FIRST + SECOND); order++) {
        int gap = 0, widest = 0;
        for (int place = 0; place < FIRST + SECOND; place++) {
            gap += order >> place & 1 ? SECOND : -FIRST;
            widest = GREATER(widest, GREATER(gap, -gap));
        }
        for (; gap == 0 && widest > 0; widest--)
            reaching[widest]++;
    }
    for (int gap = 1; gap <= FIRST * SECOND; gap++)
        assert_near(ks_p_value((double)gap / (FIRST * SECOND), FIRST, SECOND),
                    (double)reaching[gap] / ORDERINGS, 1e-12);
}

static void projection_finds_the_main_direction(void **state)
{
    Table table = continuous_table(1, 500);
    for (int row = 0; row < table.rows; row++) {
        double *cells = table_row(&table, row);
        cells[1] = -5 * cells[0];
        cells[3] = cells[4] = cells[5] = 0;
    }
    Projection projection = project_tables((Table[]){table, table}, 500);
    assert_near(projection.explained[0], 2.0 / 3, 0.01);
    assert_near(projection.explained[1], 1.0 / 3, 0.01);
    release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(search_equals_brute_force),
        cmocka_unit_test(every_score_is_a_number_or_has_a_reason),
        cmocka_unit_test(many_categories_lower_the_rows_tested),
        cmocka_unit_test(a_brief_comparison_of_a_large_table_claims_nothing_about_copies),
        cmocka_unit_test(a_small_sample_still_finds_every_copy),
        cmocka_unit_test(a_large_synthetic_table_lowers_the_rows_tested),
        cmocka_unit_test(a_sample_is_drawn_from_the_whole_table),
        cmocka_unit_test(numbers_sort_across_signs_and_sizes),
        cmocka_unit_test(p_value_counts_the_orderings),
        cmocka_unit_test(projection_finds_the_main_direction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
