/*
 * The domain stage on awkward columns. Noise is seeded, so the false-alarm rate is 0: a run gives
 * what the last one gave. Each table holds several copies of one column, which makes the budget
 * realistic and repeats the trial.
 */
#include "support/unit.h"

#include <float.h>
#include <stdio.h>

#include "base/common.h"
#include "base/random.h"
#include "domain/learn.h"
#include "privacy/intake.h"
#include "privacy/marginals.h"
#include "support/curators.h"

#define COPIES 6

static const Feature WHOLE = {FEATURE_NUMBER, true, true, -0x1p63, 0x1p63, 2, {10, 100}};
static const Feature FLOAT = {
    FEATURE_NUMBER, true, false, -DBL_MAX, DBL_MAX, 6, {1e-3, 0.01, 0.1, 1, 10, 100}};
static const Feature TEXT = {FEATURE_PRIVATE_LABELS, true};

typedef Cell (*Source)(int row);

static Intake *intake;
static Curator *curator;
static double budget;
static int unit_rows = 1;

/* Spread evenly over (0, 1), in no order. */
static double spread(int row)
{
    return bits_to_unit(GOLDEN_RATIO_BITS * (row + 1));
}

static Cell label(const char *prefix, int number)
{
    char text[32];
    return intake_label(intake, text, snprintf(text, sizeof text, "%s%d", prefix, number));
}

static void load(const Feature *feature, int copies, Source source, int rows, double epsilon)
{
    release_all();
    curator = sole_curator((Terms){epsilon, 1e-5, unit_rows}, copies);
    intake = intake_open(curator, (size_t)1 << 30);
    for (int row = 0; row < rows; row++) {
        if (row % unit_rows == 0)
            intake_start_unit(intake);
        Cell *cells = intake_next_row(intake);
        for (int copy = 0; copy < copies; copy++)
            cells[copy] = source(row);
    }
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){copies * count_searches(feature, 1)});
    budget = curator_remaining(curator);
}

static void assert_valid(const Domain *domain)
{
    Writer writer = {0};
    domain_write(&writer, domain);
    domain_read(&(Reader){writer.bytes, writer.length});
    for (int mode = 0; mode < domain->mode_count; mode++) {
        assert_between(domain->modes[mode].count, 0, 1e9);
        assert_between(domain->modes[mode].variance, DBL_MIN, 1e15);
        const DomainMode *later = &domain->modes[mode];
        if (mode > 0 && mode < domain->ordered_count)
            assert_true(later[-1].bins->low <= later->bins[later->bin_count - 1].high);
    }
}

static LearntDomains learn_loaded(const Feature *feature, int copies, double share)
{
    Feature *features = ALLOCATE(Feature, copies);
    for (int copy = 0; copy < copies; copy++)
        features[copy] = *feature;
    LearntDomains learnt = learn_domains(curator, features, copies, share);
    for (int copy = 0; copy < copies; copy++)
        assert_valid(&learnt.domains[copy]);
    return learnt;
}

static LearntDomains learn(Feature feature, Source source, int rows, double epsilon)
{
    load(&feature, COPIES, source, rows, epsilon);
    return learn_loaded(&feature, COPIES, 0);
}

/* Bins of one kind; for numbers, the part in [low, high]. */
static double share_of(const Domain *domain, Bin wanted)
{
    double rows = 0;
    double matching = 0;
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
         mode++) {
        double weights = 0;
        double matching_weights = 0;
        for (int i = 0; i < mode->bin_count; i++) {
            Bin bin = mode->bins[i];
            weights += bin.weight;
            if (bin.kind != wanted.kind || (wanted.label && strcmp(bin.label, wanted.label) != 0))
                continue;
            matching_weights +=
                bin.weight *
                (bin.kind == BIN_NUMBERS ? bin_restrict(&bin, wanted.low, wanted.high) : 1);
        }
        rows += mode->count;
        matching += mode->count * (matching_weights / weights);
    }
    return matching / rows;
}

static double between(const Domain *domain, double low, double high)
{
    return share_of(domain, (Bin){BIN_NUMBERS, .low = low, .high = high});
}

static double share_of_multiples(const Domain *domain, double step, int first, int last)
{
    double share = 0;
    for (int i = first; i <= last; i++)
        share += between(domain, i * step, i * step);
    return share;
}

static Cell mostly_zero(int row)
{
    return (Cell){spread(row) < 0.92 ? 0 : floor(100 * exp(8 * (spread(row) - 0.92) / 0.08))};
}

static void a_mostly_zero_column_is_never_negative(void **state)
{
    LearntDomains learnt = learn(WHOLE, mostly_zero, 10000, 1);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, 0, 0), 0.92, 0.02);
        assert_near(between(domain, -INFINITY, -1), 0, 0);
        assert_near(between(domain, 0, 2e6), 1, 1e-3);
        assert_int_equal(domain->modes[0].bin_count, 1);
    }
}

static double constant_value;

static Cell constant(int row)
{
    return (Cell){constant_value};
}

static void constants_stay_constant(void **state)
{
    static const double values[] = {0, 1, 11, -999, 2024, 1700000000123, 3.14159, 0.1 + 0.2, 1e308};
    for (int i = 0; i < COUNT_OF(values); i++) {
        constant_value = values[i];
        LearntDomains learnt = learn(i < 6 ? WHOLE : FLOAT, constant, 3000, 3);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_near(between(domain, values[i], values[i]), 1, 0);
        }
    }
}

static Cell null(int row)
{
    return CELL_NULL;
}

static void an_all_null_column_stays_null(void **state)
{
    for (int i = 0; i < 2; i++) {
        LearntDomains learnt = learn(i ? FLOAT : TEXT, null, 1000, 1);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_near(share_of(domain, (Bin){BIN_NULL}), 1, 0);
        }
    }
}

static Cell few_extremes(int row)
{
    static const double extremes[] = {NAN, INFINITY, 1e308};
    return (Cell){row < COUNT_OF(extremes) ? extremes[row] : 10 + 80 * spread(row)};
}

static void single_extreme_values_leave_no_trace(void **state)
{
    LearntDomains learnt = learn(FLOAT, few_extremes, 5000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, 0, 500), 1, 1e-12);
        assert_near(between(domain, 10, 50), 0.5, 0.02);
    }
}

static Cell many_extremes(int row)
{
    const Cell cells[] = {{NAN}, {-INFINITY}, CELL_NULL, {DBL_MAX * spread(row)}, {-DBL_MAX}};
    return cells[row % COUNT_OF(cells)];
}

static void common_extreme_values_keep_their_shares(void **state)
{
    LearntDomains learnt = learn(FLOAT, many_extremes, 5000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, NAN, NAN), 0.2, 0.02);
        assert_near(between(domain, -INFINITY, -INFINITY), 0.2, 0.02);
        assert_near(between(domain, -DBL_MAX, -1.7e308), 0.2, 0.02);
        assert_near(between(domain, 1e305, DBL_MAX), 0.2, 0.02);
        assert_near(share_of(domain, (Bin){BIN_NULL}), 0.2, 0.02);
    }
}

static double cluster_start, cluster_width;

static Cell cluster(int row)
{
    double value = cluster_start + cluster_width * spread(row);
    return (Cell){cluster_width > 1 ? floor(value) : value};
}

static void narrow_clusters_are_found_at_any_magnitude(void **state)
{
    static const double clusters[][2] = {
        {1.7123e12, 5 * 3600e3},    /* five hours of epoch milliseconds */
        {1.7e12 - 2e6, 5 * 3600e3}, /* the same, just across a round number */
        {7.6e14, 86400e6},          /* a day of microseconds */
        {1950, 70},
        {-122.52, 0.15},
        {1e-11, 2e-11},
        {3e-200, 1e-200},
    };
    for (int i = 0; i < COUNT_OF(clusters); i++) {
        double low = cluster_start = clusters[i][0];
        double width = cluster_width = clusters[i][1];
        LearntDomains learnt = learn(width > 1 ? WHOLE : FLOAT, cluster, 6000, 1);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_between(between(domain, low, low + width), 0.82, 1.001);
            assert_between(between(domain, low - width, low + 2 * width), 0.98, 1.001);
            assert_near(between(domain, -INFINITY, low + width / 2), 0.5, 0.07);
        }
    }
}

static Cell occasional_time(int row)
{
    return row % 4 ? CELL_NULL : (Cell){floor(7.6e14 + 86400e6 * spread(row))};
}

static void a_cluster_is_found_among_nulls(void **state)
{
    LearntDomains learnt = learn(WHOLE, occasional_time, 10000, 1);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, 7.6e14, 7.6e14 + 86400e6), 0.25, 0.03);
        assert_near(share_of(domain, (Bin){BIN_NULL}), 0.75, 0.02);
    }
}

static Cell whole_or_fraction(int row)
{
    return (Cell){row % 5 < 2 ? floor(100 * spread(row)) : 100 * spread(row)};
}

static void whole_numbers_keep_their_share_among_fractions(void **state)
{
    for (int i = 0; i < 3; i++) {
        LearntDomains learnt = learn(FLOAT, whole_or_fraction, 5000, i == 2 ? INFINITY : 1 + 7 * i);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_near(share_of_multiples(domain, 1, 0, 100), 0.4, 0.1);
        }
    }
}

static Cell hundreds(int row)
{
    return (Cell){100 * floor(1 + 500 * spread(row) * spread(row))};
}

static void a_coarse_step_is_kept(void **state)
{
    for (int i = 0; i < 2; i++) {
        LearntDomains learnt = learn(i ? FLOAT : WHOLE, hundreds, 5000, 1);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_near(share_of_multiples(domain, 100, 0, 2000), 1, 1e-9);
        }
    }
}

static Cell price(int row)
{
    return (Cell){row % 4 == 0 ? 19.99 : row % 4 == 1 ? 3 : 50 * spread(row)};
}

static void point_masses_stand_out_from_continuous_values(void **state)
{
    LearntDomains learnt = learn(FLOAT, price, 10000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, 19.99, 19.99), 0.25, 0.02);
        assert_near(between(domain, 3, 3), 0.25, 0.02);
    }
}

static Cell status_code(int row)
{
    static const double codes[] = {200, 200, 200, 301, 404, 404, 500, -1};
    return (Cell){codes[row % COUNT_OF(codes)]};
}

static void scattered_codes_get_a_mode_each_and_nothing_between(void **state)
{
    LearntDomains learnt = learn(WHOLE, status_code, 8000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_int_equal(domain->ordered_count, 5);
        assert_near(between(domain, 404, 404), 0.25, 0.01);
    }
}

static Cell percentage(int row)
{
    return (Cell){floor(100 * spread(row))};
}

static void values_beyond_public_bounds_count_as_at_them(void **state)
{
    Feature bounded = {FEATURE_NUMBER, .whole = true, .min = 18, .max = 65};
    LearntDomains learnt = learn(bounded, percentage, 5000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_near(between(domain, 18, 65), 1, 1e-12);
        assert_near(between(domain, 65, 65), 0.35, 0.02);
    }
}

static Cell unique_text(int row)
{
    return label("user", row);
}

static void distinct_strings_are_all_rare(void **state)
{
    load(&TEXT, 1, unique_text, 300000, 1);
    assert_near(share_of(learn_loaded(&TEXT, 1, 0).domains, (Bin){BIN_RARE}), 1, 0);
}

static Cell long_tail(int row)
{
    return label("v", (int)pow(2000, spread(row)));
}

static void a_long_tail_keeps_its_share(void **state)
{
    LearntDomains learnt = learn(TEXT, long_tail, 50000, 8);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        int labels = -1;
        for (int mode = 0; mode < domain->mode_count; mode++)
            labels += domain->modes[mode].bin_count;
        assert_between(domain->mode_count, 64, LESSER(labels, MAX_MODES));
        assert_between(labels, 150, 1999);
        assert_near(share_of(domain, (Bin){BIN_LABEL, .label = "v1"}), log(2) / log(2000), 0.003);
        assert_near(share_of(domain, (Bin){BIN_RARE}), 1 - log(labels) / log(2000), 0.02);
    }
}

static Cell position(int row)
{
    return (Cell){.key = row % 4 == 0 ? 3 : row % 2};
}

static void public_labels_need_no_threshold(void **state)
{
    Feature listed = {FEATURE_PUBLIC_LABELS, .label_count = 3, .labels = (char *[]){"a", "b", "c"}};
    LearntDomains learnt = learn(listed, position, 4000, 3);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_int_equal(domain->mode_count, 4);
        assert_near(share_of(domain, (Bin){BIN_LABEL, .label = "b"}), 0.5, 0.02);
        assert_near(share_of(domain, (Bin){BIN_RARE}), 0.25, 0.02);
    }
}

static Cell postcode(int row)
{
    int town = row % 100;
    return (Cell){10000 + 880 * town + (double)(scramble(town) % 800)};
}

static void many_codes_stay_codes(void **state)
{
    for (int i = 0; i < 2; i++) {
        LearntDomains learnt = learn(i ? FLOAT : WHOLE, postcode, 30000, 1);
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            double on_codes = 0;
            for (int town = 0; town < 100; town++)
                on_codes += between(domain, postcode(town).number, postcode(town).number);
            assert_between(on_codes, 0.95, 1.001);
        }
    }
}

static Cell town(int row)
{
    return label(row % 400 < 200 ? "north" : "south", 1000 + row % 400);
}

static void labels_that_share_a_mode_are_alike_in_text(void **state)
{
    load(&TEXT, 1, town, 40000, 1);
    const Domain *domain = learn_loaded(&TEXT, 1, 0).domains;
    assert_between(share_of(domain, (Bin){BIN_RARE}), 0, 0.05);
    int mixed = 0;
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count; mode++)
        mixed +=
            mode->bin_count > 1 && *mode->bins[0].label != *mode->bins[mode->bin_count - 1].label;
    assert_between(domain->mode_count, 64, 200);
    assert_between(mixed, 0, 1);
}

static void modes_grow_with_rows_times_epsilon(void **state)
{
    cluster_start = 0;
    cluster_width = 1e6;
    assert_between(learn(WHOLE, cluster, 2000, 1).domains->mode_count, 8, 16);
    assert_between(learn(WHOLE, cluster, 10000, 1).domains->mode_count, 20, 32);
    assert_between(learn(WHOLE, cluster, 30000, 30).domains->mode_count, 64, 128);
}

static Cell hour(int row)
{
    return (Cell){5 + floor(19 * sqrt(spread(row)))};
}

static void a_small_whole_number_has_a_mode_for_each_value(void **state)
{
    Feature hours = {FEATURE_NUMBER, .whole = true, .min = 0, .max = 23};
    LearntDomains learnt = learn(hours, hour, 20000, 1);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_between(between(domain, 0, 4), 0, 0.005);
        assert_between(domain->mode_count, 18, 23);
        for (int mode = 0; mode < domain->mode_count; mode++)
            assert_true(domain->modes[mode].bins->low == domain->modes[mode].bins->high);
    }
}

/* Units of 8 rows have 8 times the noise, so the ends are that much less sharp. */
static void dates_end_where_their_rows_end(void **state)
{
    cluster_start = 8766;
    cluster_width = 366;
    for (unit_rows = 8; unit_rows >= 1; unit_rows /= 8) {
        LearntDomains learnt = learn(WHOLE, cluster, 40000, 1);
        double slack = 6 * unit_rows;
        for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
            assert_near(between(domain, 8766 - slack, 9131 + slack), 1, 0.003);
            assert_near(between(domain, 8766 - 5 * slack, 9131 + 5 * slack), 1, 1e-12);
            assert_near(between(domain, 8766 + slack, 9131 - slack), 1 - 2 * slack / 366,
                        0.003 * slack);
        }
    }
    unit_rows = 1;
}

static double mean_of(const Domain *domain)
{
    double rows = 0, sum = 0;
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
         mode++) {
        double weights = 0, weighted = 0;
        for (const Bin *bin = mode->bins; bin < mode->bins + mode->bin_count; bin++) {
            weights += bin->weight;
            weighted += bin->weight * (bin->low + bin->high) / 2;
        }
        rows += mode->count;
        sum += mode->count * weighted / weights;
    }
    return sum / rows;
}

/* The top 0.1% of these rows, too few to pass, hold a tenth of the sum. */
static Cell heavy_tail(int row)
{
    return (Cell){floor(1000 * pow(spread(row), -0.62))};
}

static void a_heavy_tail_keeps_its_mean(void **state)
{
    enum {
        ROWS = 40000,
        TRIALS = 4
    };
    double real = 0, errors = 0;
    for (int row = 0; row < ROWS; row++)
        real += heavy_tail(row).number / ROWS;
    for (int trial = 0; trial < TRIALS; trial++) {
        LearntDomains learnt = learn(WHOLE, heavy_tail, ROWS, 1);
        for (int copy = 0; copy < COPIES; copy++)
            errors += fabs(mean_of(&learnt.domains[copy]) / real - 1);
    }
    assert_between(errors / (TRIALS * COPIES), 0, 0.06);
}

static Cell stand_in_or_amount(int row)
{
    return (Cell){row % 500 == 0 ? 99999 : floor(5000 * spread(row))};
}

static void a_huge_table_is_scouted_on_a_sample_and_counted_whole(void **state)
{
    load(&WHOLE, 1, stand_in_or_amount, THOROUGH ? 1500000 : 400000, 3);
    const Domain *domain = learn_loaded(&WHOLE, 1, 0).domains;
    assert_near(between(domain, 99999, 99999), 0.002, 1e-4);
    for (int limit = 500; limit <= 5000; limit += 500)
        assert_near(between(domain, 0, limit - 1), 0.998 * limit / 5000, THOROUGH ? 5e-4 : 1e-3);
}

static Cell capped_score(int row)
{
    return (Cell){fmin(1 + 3 * spread(row), 3)};
}

/* The noise is too heavy to split the segment that starts at the cap. */
static void a_cap_stays_a_point_mass_in_heavy_noise(void **state)
{
    double share = 0;
    for (int trial = 0; trial < 5; trial++) {
        LearntDomains learnt = learn(FLOAT, capped_score, 1300, 0.3);
        for (int copy = 0; copy < COPIES; copy++)
            share += between(&learnt.domains[copy], 3, 3) / (5 * COPIES);
    }
    assert_between(share, 0.29, 0.38);
}

static Cell few_rare(int row)
{
    return label("v", row % 9 == 0 ? 100 + row % 41 : row % 2);
}

static void a_small_table_keeps_the_share_of_its_rare_labels(void **state)
{
    int kept = 0;
    for (int trial = 0; trial < 100; trial++) {
        load(&TEXT, 3, few_rare, 700, 1);
        kept += fabs(share_of(learn_loaded(&TEXT, 3, 0).domains, (Bin){BIN_RARE}) - 0.11) < 0.06;
    }
    assert_between(kept, 85, 100);
}

static Cell mostly_unlisted(int row)
{
    return row % 100 == 0 ? CELL_NULL : (Cell){.key = LESSER(row % 6, 2) + (row % 6 > 2)};
}

static void rows_outside_a_closed_list_leave_the_shares_alone(void **state)
{
    Feature listed = {FEATURE_PUBLIC_LABELS, .label_count = 3, (char *[]){"a", "b", "c"}, true};
    load(&listed, 1, mostly_unlisted, 12000, 1);
    const Domain *domain = learn_loaded(&listed, 1, 0).domains;
    assert_near(domain->unfitted_share, 0.5, 0.04);
    Marginal marginal = {1, {{0, 3}}};
    double *coded =
        measure_marginal(curator, seal_marginal(curator, &marginal), curator_remaining(curator));
    for (int mode = 0; mode < 3; mode++) {
        assert_near(domain->modes[mode].count, 4000, 400);
        assert_near(coded[mode], domain->modes[mode].count, 400);
    }
}

static void tiny_tables_reveal_nothing_and_stay_valid(void **state)
{
    Feature required = {FEATURE_NUMBER, .min = 5, .max = 9};
    for (int rows = 0; rows < 2; rows++) {
        assert_near(share_of(learn(FLOAT, price, rows, 1).domains, (Bin){BIN_NULL}), 1, 0);
        assert_near(between(learn(required, price, rows, 1).domains, 5, 5), 1, 0);
        Feature text = {FEATURE_PRIVATE_LABELS};
        assert_near(share_of(learn(text, long_tail, rows, 1).domains, (Bin){BIN_RARE}), 1, 0);
    }
    LearntDomains learnt = learn(WHOLE, percentage, 50, 8);
    for (const Domain *domain = learnt.domains; domain < learnt.domains + COPIES; domain++) {
        assert_between(between(domain, 0, 200), 0.9, 1.001);
    }
}

static void tables_may_have_no_features_or_many(void **state)
{
    load(&FLOAT, 0, price, 1000, 8);
    assert_near(learn_loaded(&FLOAT, 0, 0).rows, 1000, 150);
    load(&FLOAT, 500, few_extremes, 1000, 8);
    LearntDomains learnt = learn_loaded(&FLOAT, 500, 0);
    assert_near(learnt.rows, 1000, 20);
    assert_near(between(&learnt.domains[499], 10, 50), 0.5, 0.15);
}

static void noise_alone_invents_nothing(void **state)
{
    load(&FLOAT, 500, price, 0, 1);
    LearntDomains learnt = learn_loaded(&FLOAT, 500, 0);
    for (int copy = 0; copy < 500; copy++)
        assert_near(share_of(&learnt.domains[copy], (Bin){BIN_NULL}), 1, 0);
}

static Cell two_labels(int row)
{
    return label("v", row % 2);
}

/* A sound threshold gives under 1 on average. Noise that is counted twice gives about 20. */
static void noise_seldom_invents_a_rare_tail(void **state)
{
    Feature text = {FEATURE_PRIVATE_LABELS};
    int invented = 0;
    for (int trial = 0; trial < 20000; trial++) {
        load(&text, 1, two_labels, 200, 20);
        invented += share_of(learn_domains(curator, &text, 1, 0).domains, (Bin){BIN_RARE}) > 0;
    }
    assert_between(invented, 0, 7);
}

static Cell cents(int row)
{
    return (Cell){floor(1 + 400 * spread(row)) / 100};
}

static void rounding_to_the_step_invents_no_zero(void **state)
{
    load(&FLOAT, 50, cents, 20000, 3);
    LearntDomains learnt = learn_loaded(&FLOAT, 50, 0);
    for (int copy = 0; copy < 50; copy++)
        assert_near(between(&learnt.domains[copy], -INFINITY, 0), 0, 0);
}

static void a_tail_stops_well_short_of_zero(void **state)
{
    cluster_start = 2e4;
    cluster_width = 8e4;
    load(&FLOAT, 200, cluster, 2000, 3);
    LearntDomains learnt = learn_loaded(&FLOAT, 200, 0);
    for (int copy = 0; copy < 200; copy++)
        assert_near(between(&learnt.domains[copy], -INFINITY, 99), 0, 0);
}

static void without_noise_the_bins_are_fine(void **state)
{
    const Domain *domain = learn(FLOAT, price, 4000, INFINITY).domains;
    assert_between(domain->mode_count, 48, 64);
    for (int limit = 1; limit < 50; limit++)
        assert_near(between(domain, 0, limit),
                    limit / 100. + (limit >= 3) / 4. + (limit >= 20) / 4., 0.003);
}

static Cell flag(int row)
{
    return (Cell){row % 3 == 0};
}

static double share_spent(Source source, double share)
{
    load(&WHOLE, COPIES, source, 20000, 1);
    learn_loaded(&WHOLE, COPIES, share);
    return 1 - curator_remaining(curator) / budget;
}

static void spending_follows_need_unless_a_share_is_given(void **state)
{
    assert_between(share_spent(flag, 0), 0, 0.6 * share_spent(hundreds, 0));
    assert_between(share_spent(flag, 0.3), 0.29, 0.3 + 1e-12);
    assert_between(share_spent(hundreds, 0.99), 0.98, 0.99 + 1e-12);
}

/* Compares with the coded rows, measured at a cost that leaves little noise. */
static void mode_counts_err_as_their_variances_say(void **state)
{
    static const Source sources[] = {flag, percentage, hundreds, long_tail};
    for (int i = 0; i < COUNT_OF(sources); i++) {
        const Feature *feature = sources[i] == long_tail ? &TEXT : &WHOLE;
        load(feature, 30, sources[i], 10000, 100);
        LearntDomains learnt = learn_loaded(feature, 30, 1e-4);
        double squares = 0;
        int modes = 0;
        for (int copy = 0; copy < 30; copy++) {
            const Domain *domain = &learnt.domains[copy];
            Marginal marginal = {1, {{copy, domain->mode_count}}};
            double *truth =
                measure_marginal(curator, seal_marginal(curator, &marginal), budget / 31);
            for (int mode = 0; mode < domain->mode_count; mode++, modes++)
                squares +=
                    pow(truth[mode] - domain->modes[mode].count, 2) / domain->modes[mode].variance;
        }
        assert_between(squares / modes, 0.3, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mostly_zero_column_is_never_negative),
        cmocka_unit_test(constants_stay_constant),
        cmocka_unit_test(an_all_null_column_stays_null),
        cmocka_unit_test(single_extreme_values_leave_no_trace),
        cmocka_unit_test(common_extreme_values_keep_their_shares),
        cmocka_unit_test(narrow_clusters_are_found_at_any_magnitude),
        cmocka_unit_test(a_cluster_is_found_among_nulls),
        cmocka_unit_test(whole_numbers_keep_their_share_among_fractions),
        cmocka_unit_test(a_coarse_step_is_kept),
        cmocka_unit_test(point_masses_stand_out_from_continuous_values),
        cmocka_unit_test(scattered_codes_get_a_mode_each_and_nothing_between),
        cmocka_unit_test(values_beyond_public_bounds_count_as_at_them),
        cmocka_unit_test(distinct_strings_are_all_rare),
        cmocka_unit_test(a_long_tail_keeps_its_share),
        cmocka_unit_test(public_labels_need_no_threshold),
        cmocka_unit_test(many_codes_stay_codes),
        cmocka_unit_test(labels_that_share_a_mode_are_alike_in_text),
        cmocka_unit_test(modes_grow_with_rows_times_epsilon),
        cmocka_unit_test(a_small_whole_number_has_a_mode_for_each_value),
        cmocka_unit_test(dates_end_where_their_rows_end),
        cmocka_unit_test(a_heavy_tail_keeps_its_mean),
        cmocka_unit_test(a_small_table_keeps_the_share_of_its_rare_labels),
        cmocka_unit_test(rows_outside_a_closed_list_leave_the_shares_alone),
        cmocka_unit_test(a_huge_table_is_scouted_on_a_sample_and_counted_whole),
        cmocka_unit_test(tiny_tables_reveal_nothing_and_stay_valid),
        cmocka_unit_test(tables_may_have_no_features_or_many),
        cmocka_unit_test(noise_alone_invents_nothing),
        cmocka_unit_test(noise_seldom_invents_a_rare_tail),
        cmocka_unit_test(rounding_to_the_step_invents_no_zero),
        cmocka_unit_test(a_tail_stops_well_short_of_zero),
        cmocka_unit_test(without_noise_the_bins_are_fine),
        cmocka_unit_test(spending_follows_need_unless_a_share_is_given),
        cmocka_unit_test(mode_counts_err_as_their_variances_say),
        cmocka_unit_test(a_cap_stays_a_point_mass_in_heavy_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
