/* Each mechanism draws from the distribution that it is accounted for. */
#include "support/statistics.h"

#include "base/common.h"
#include "privacy/intake.h"
#include "privacy/normal.h"
#include "privacy/release.h"
#include "privacy/state.h"
#include "support/curators.h"

static Curator *curator_of(Terms terms, int units, BudgetPlan plan)
{
    Curator *curator = sole_curator(terms, 0);
    Intake *intake = intake_open(curator, 1 << 24);
    for (int unit = 0; unit < units; unit++) {
        intake_start_unit(intake);
        intake_next_row(intake);
    }
    intake_close(intake);
    curator_calibrate(curator, plan);
    return curator;
}

/* Counts values in bins a twentieth of sigma wide, out to four sigma. */
#define NORMAL_BINS 162

static int normal_bin(double z)
{
    return (int)CLAMP(floor(z * 20) + 81, 0, NORMAL_BINS - 1);
}

static void assert_normal(const long *hits)
{
    double probabilities[NORMAL_BINS];
    for (int bin = 0; bin < NORMAL_BINS; bin++)
        probabilities[bin] = (bin == 0 ? 1 : normal_tail((bin - 81) / 20.0)) -
                             (bin == NORMAL_BINS - 1 ? 0 : normal_tail((bin - 80) / 20.0));
    assert_distribution(hits, probabilities, NORMAL_BINS);
}

static void normals_have_the_right_shape_tails_and_no_memory(void **state)
{
    enum {
        BLOCK = 1000,
        DRAWS = 30000000
    };
    Secret *secret = secret_open();
    long hits[NORMAL_BINS] = {0}, far = 0;
    double normals[BLOCK], lagged = 0;
    for (int done = 0; done < DRAWS; done += BLOCK) {
        secret_normals(secret, normals, BLOCK);
        for (int i = 0; i < BLOCK; i++) {
            hits[normal_bin(normals[i])]++;
            far += fabs(normals[i]) > 4.3;
            lagged += normals[i] * normals[(i + 1) % BLOCK];
        }
    }
    assert_normal(hits);
    assert_frequency(far, DRAWS, 2 * normal_tail(4.3));
    assert_estimate(lagged / DRAWS, 0, 1 / sqrt(DRAWS));
}

static void exponentials_stay_right_past_the_restart(void **state)
{
    enum {
        BINS = 45
    };
    Secret *secret = secret_open();
    long hits[BINS] = {0};
    double probabilities[BINS];
    for (int draw = 0; draw < 8000000; draw++) {
        double quarters = 4 * secret_exponential(secret);
        hits[(int)LESSER(quarters, BINS - 1)]++;
    }
    for (int bin = 0; bin < BINS; bin++)
        probabilities[bin] = exp(-bin / 4.0) * (bin == BINS - 1 ? 1 : -expm1(-0.25));
    assert_distribution(hits, probabilities, BINS);
}

static void the_count_has_rounded_gaussian_noise(void **state)
{
    enum {
        REACH = 5,
        BINS = 2 * REACH + 1,
        ROWS = 20
    };
    long hits[BINS] = {0};
    for (int trial = 0; trial < 5000; trial++) {
        Curator *curator = curator_of((Terms){700, 1e-6, 3}, ROWS, (BudgetPlan){0});
        double noise = curator_source_rows(curator) - ROWS;
        assert_true(noise == rint(noise));
        hits[(int)CLAMP(noise, -REACH, REACH) + REACH]++;
        curator_close(curator);
    }
    double sigma = 3 / (sqrt(COUNT_SHARE) * gaussian_budget(700, 1e-6).mu), probabilities[BINS];
    for (int noise = -REACH; noise <= REACH; noise++)
        probabilities[noise + REACH] = (noise == -REACH ? 1 : normal_tail((noise - 0.5) / sigma)) -
                                       (noise == REACH ? 0 : normal_tail((noise + 0.5) / sigma));
    assert_distribution(hits, probabilities, BINS);
}

static void assert_spread(const double *values, int count, double mean, double sigma)
{
    double sum = 0, squares = 0, fourth_powers = 0;
    for (int i = 0; i < count; i++) {
        double z = (values[i] - mean) / sigma;
        sum += z;
        squares += z * z;
        fourth_powers += z * z * z * z;
    }
    assert_estimate(sum / count, 0, sqrt(1.0 / count));
    assert_estimate(squares / count, 1, sqrt(2.0 / count));
    assert_estimate(fourth_powers / count, 3, sqrt(96.0 / count));
}

static void gaussian_releases_have_their_noise_and_lie_on_a_grid(void **state)
{
    enum {
        COUNT = 200001
    };
    static const double SENSITIVITIES[] = {1e-3, 1, 1e5};
    Curator *curator = curator_of((Terms){10, 1e-6, 1}, 0, (BudgetPlan){0});
    double *values = ALLOCATE(double, COUNT);
    for (int i = 0; i < COUNT_OF(SENSITIVITIES); i++) {
        double sigma = SENSITIVITIES[i] / 0.5, step = exp2(floor(log2(sigma)) - 10);
        double truth = 0.1 * sigma;
        for (int at = 0; at < COUNT; at++)
            values[at] = truth;
        release_gaussian(curator, "test", values, COUNT, SENSITIVITIES[i], 0.25);
        assert_spread(values, COUNT, truth, sigma);
        for (int at = 0; at < COUNT; at++)
            assert_true(fmod(values[at], step) == 0 && !(values[at] == 0 && signbit(values[at])));
    }
}

static void frequent_keys_and_nulls_have_their_noise(void **state)
{
    enum {
        KEYS = 5000,
        REPEATS = 60
    };
    Curator *curator = curator_of((Terms){100, 1e-6, 2}, 0, (BudgetPlan){KEYS + 1});
    uint64_t *keys = ALLOCATE(uint64_t, KEYS * REPEATS);
    for (int i = 0; i < KEYS * REPEATS; i++)
        keys[i] = i / REPEATS;
    FrequentKeys frequent = release_frequent_keys(curator, keys, KEYS * REPEATS, 0, 1);
    assert_int_equal(frequent.count, KEYS);
    double counts[KEYS];
    for (int i = 0; i < KEYS; i++)
        counts[i] = frequent.passed[i].count;
    assert_spread(counts, KEYS, REPEATS, 2);

    for (int i = 0; i < KEYS; i++)
        counts[i] = release_frequent_keys(curator, keys, 0, 7, 0.01).null_count;
    assert_spread(counts, KEYS, 7, 20);
}

static void every_step_adds_noise_even_to_an_empty_batch(void **state)
{
    enum {
        STEPS = 100,
        LENGTH = 1300
    };
    Curator *curator = curator_of((Terms){1, 1e-6, 1}, 0, (BudgetPlan){0, 0.5, 0.1, STEPS});
    double *values = ALLOCATE(double, STEPS *LENGTH), repeated = 0;
    for (int step = 0; step < STEPS; step++) {
        double sum[LENGTH] = {0};
        assert_int_equal(draw_batch(curator).count, 0);
        release_gradient(curator, sum, LENGTH);
        for (int i = 0; i < LENGTH; i++)
            values[step * LENGTH + i] = sum[i] / curator_noise_multiplier(curator);
    }
    assert_spread(values, STEPS * LENGTH, 0, 1);
    for (int i = LENGTH; i < STEPS * LENGTH; i++)
        repeated += values[i] * values[i - LENGTH];
    assert_estimate(repeated, 0, sqrt(STEPS * LENGTH));
}

/* Over two steps on three units, each of the 64 outcomes is as likely as independence makes it. */
static void batches_are_poisson(void **state)
{
    enum {
        UNITS = 3,
        PAIRS = 50000,
        OUTCOMES = 1 << (2 * UNITS)
    };
    const double rate = 0.35;
    Curator *curator = curator_of((Terms){1, 1e-6, 1}, UNITS, (BudgetPlan){0, 0.5, rate, 2});
    long hits[OUTCOMES] = {0};
    for (int pair = 0; pair < PAIRS; pair++) {
        int outcome = 0;
        for (int step = 0; step < 2; step++) {
            Batch batch = draw_batch(curator);
            for (size_t i = 0; i < batch.count; i++)
                outcome += 1 << (step * UNITS + batch.units[i]);
            release_gradient(curator, NULL, 0);
        }
        hits[outcome]++;
        curator->steps_taken = 0;
    }
    double probabilities[OUTCOMES];
    for (int outcome = 0; outcome < OUTCOMES; outcome++) {
        int drawn = __builtin_popcount(outcome);
        probabilities[outcome] = pow(rate, drawn) * pow(1 - rate, 2 * UNITS - drawn);
    }
    assert_distribution(hits, probabilities, OUTCOMES);
}

static void batch_sizes_are_binomial_at_a_low_rate_and_whole_at_rate_one(void **state)
{
    enum {
        UNITS = 100000,
        STEPS = 3000
    };
    const double rate = 0.005;
    Curator *curator = curator_of((Terms){1, 1e-6, 1}, UNITS, (BudgetPlan){0, 0.5, rate, STEPS});
    double sizes[STEPS];
    for (int step = 0; step < STEPS; step++) {
        sizes[step] = (double)draw_batch(curator).count;
        release_gradient(curator, NULL, 0);
    }
    assert_spread(sizes, STEPS, UNITS * rate, sqrt(UNITS * rate * (1 - rate)));

    curator = curator_of((Terms){1, 1e-6, 1}, 77, (BudgetPlan){0, 0.5, 1, 1});
    assert_int_equal(draw_batch(curator).count, 77);
}

static void parts_are_uniform_and_independent(void **state)
{
    enum {
        PARTS = 5,
        UNITS = 100000
    };
    int *parts = draw_parts(curator_of((Terms){1, 1e-6, 1}, UNITS, (BudgetPlan){0}), PARTS);
    long hits[PARTS * PARTS] = {0};
    double probabilities[PARTS * PARTS];
    for (int unit = 0; unit < UNITS; unit += 2)
        hits[parts[unit] * PARTS + parts[unit + 1]]++;
    for (int pair = 0; pair < PARTS * PARTS; pair++)
        probabilities[pair] = 1.0 / (PARTS * PARTS);
    assert_distribution(hits, probabilities, PARTS * PARTS);
}

static void choices_follow_successive_exponential_mechanisms(void **state)
{
    enum {
        COUNT = 4,
        TRIALS = 60000
    };
    const double scores[COUNT] = {0, 3, 7, 12}, sensitivity = 3, epsilon = 0.8;
    double mu = 2 * normal_tail_point(1 / (1 + exp(epsilon / 2)));
    Curator *curator = curator_of((Terms){1e5, 1e-6, 1}, 0, (BudgetPlan){0});
    long hits[COUNT * (COUNT - 1)] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        int chosen[2];
        release_choices(curator, "test", scores, COUNT, sensitivity, 2 * mu * mu, 2, chosen);
        assert_int_not_equal(chosen[0], chosen[1]);
        hits[chosen[0] * (COUNT - 1) + chosen[1] - (chosen[1] > chosen[0])]++;
    }

    double weights[COUNT], total = 0, probabilities[COUNT * (COUNT - 1)], *next = probabilities;
    for (int i = 0; i < COUNT; i++)
        total += weights[i] = exp(epsilon * scores[i] / (2 * sensitivity));
    for (int first = 0; first < COUNT; first++)
        for (int second = 0; second < COUNT; second++)
            if (second != first)
                *next++ = weights[first] / total * weights[second] / (total - weights[first]);
    assert_distribution(hits, probabilities, COUNT * (COUNT - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normals_have_the_right_shape_tails_and_no_memory),
        cmocka_unit_test(exponentials_stay_right_past_the_restart),
        cmocka_unit_test(the_count_has_rounded_gaussian_noise),
        cmocka_unit_test(gaussian_releases_have_their_noise_and_lie_on_a_grid),
        cmocka_unit_test(frequent_keys_and_nulls_have_their_noise),
        cmocka_unit_test(every_step_adds_noise_even_to_an_empty_batch),
        cmocka_unit_test(batches_are_poisson),
        cmocka_unit_test(batch_sizes_are_binomial_at_a_low_rate_and_whole_at_rate_one),
        cmocka_unit_test(parts_are_uniform_and_independent),
        cmocka_unit_test(choices_follow_successive_exponential_mechanisms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
