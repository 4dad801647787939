#include "privacy/release.h"

#include <math.h>

#include "base/common.h"
#include "base/simd.h"
#include "privacy/normal.h"
#include "privacy/state.h"

#define NOISE_BLOCK 512
/* Costs that should add up to the budget may pass it by rounding; the budget leaves room. */
#define OVERDRAFT 1e-9
/* Without privacy, a label still has to repeat to count as a category. */
#define NON_PRIVATE_THRESHOLD 2

static void charge(Curator *curator, double cost)
{
    require_proper_use(cost > 0 && cost <= curator->left.cost + OVERDRAFT * curator->granted,
                       "a cost is positive and within the remaining budget");
    curator->left.cost -= cost;
}

/* Released values are multiples of this power of two, about a thousandth of the noise. */
static double grid_step(double sigma)
{
    return ldexp(1, ilogb(sigma) - 10);
}

/* Whole steps are set aside first, so that a value's size does not decide how its noise rounds. */
VECTORISED static void add_on_grid(double *values, const double *normals, size_t count,
                                   double sigma)
{
    double step = grid_step(sigma), per_step = 1 / step;
    for (size_t i = 0; i < count; i++) {
        double steps = values[i] * per_step, whole = rint(steps);
        /* Adding 0 turns -0 into 0, whose sign would tell on which side the input lay. */
        values[i] = (whole + rint(steps - whole + normals[i] * (sigma * per_step))) * step + 0.0;
    }
}

static void add_noise(Curator *curator, double *values, size_t count, double sigma)
{
    if (!curator_is_private(curator))
        return;
    require_proper_use(sigma > 0 && isfinite(sigma), "noise is positive and finite");
    double normals[NOISE_BLOCK];
    for (size_t done = 0; done < count; done += NOISE_BLOCK) {
        size_t block = LESSER(count - done, NOISE_BLOCK);
        secret_normals(curator->budget->secret, normals, block);
        add_on_grid(values + done, normals, block, sigma);
        check_cancel();
    }
}

static void charge_gaussian(Curator *curator, const char *purpose, double sensitivity, double cost)
{
    charge(curator, cost);
    record_mechanism(&curator->budget->record, "gaussian", purpose, 1,
                     "\"sensitivity\":%.17g,\"sigma\":%.17g", sensitivity,
                     sensitivity / sqrt(cost));
}

double release_count(Curator *curator, double rows)
{
    require_proper_use(!curator->counted, "rows are counted once");
    curator->counted = true;
    charge_gaussian(curator, "row count", curator->max_rows_per_unit,
                    COUNT_SHARE * curator->granted);
    return rows + curator->count_noise;
}

void release_gaussian(Curator *curator, const char *purpose, double *values, size_t count,
                      double sensitivity, double cost)
{
    charge_gaussian(curator, purpose, sensitivity, cost);
    add_noise(curator, values, count, sensitivity / sqrt(cost));
}

/*
 * The epsilon of an exponential mechanism that is mu-Gaussian private. Its log-ratios span at most
 * epsilon, which gives mu = 2 invPhi(1 / (1 + exp(-epsilon / 2))). Lowering mu is always safe.
 */
static double choice_epsilon(double mu)
{
    double z = fmin(mu / 2, 30);
    return 2 * log1p(erf(z * M_SQRT1_2) / normal_tail(z));
}

/* The best scores after Gumbel noise are distributed as successive exponential mechanisms. */
void release_choices(Curator *curator, const char *purpose, const double *scores, int count,
                     double sensitivity, double cost, int picks, int *chosen)
{
    require_proper_use(picks >= 1 && picks <= count && sensitivity > 0, "a choice is possible");
    charge(curator, cost);
    double scale = 2 * sensitivity / choice_epsilon(sqrt(cost / picks));
    record_mechanism(&curator->budget->record, "exponential", purpose, picks,
                     "\"sensitivity\":%.17g,\"scale\":%.17g", sensitivity, scale);

    double *noisy = duplicate(scores, count, sizeof *scores);
    if (curator_is_private(curator))
        for (int i = 0; i < count; i++)
            noisy[i] += scale * secret_gumbel(curator->budget->secret);
    bool *taken = ALLOCATE(bool, count);
    for (int pick = 0; pick < picks; pick++) {
        int best = -1;
        for (int i = 0; i < count; i++)
            if (!taken[i] && (best < 0 || noisy[i] > noisy[best]))
                best = i;
        taken[best] = true;
        chosen[pick] = best;
    }
    deallocate(noisy);
    deallocate(taken);
}

double release_threshold(const Curator *curator, double cost)
{
    if (!curator_is_private(curator))
        return NON_PRIVATE_THRESHOLD;
    double sigma = curator_noise(curator, cost);
    return curator->max_rows_per_unit + curator->threshold_sigmas * sigma + grid_step(sigma);
}

FrequentKeys release_frequent_keys(Curator *curator, const uint64_t *keys, size_t key_count,
                                   size_t null_count, double cost)
{
    require_proper_use(curator->thresholds_left-- > 0, "every threshold is in the plan");
    charge(curator, cost);
    double sigma = curator_noise(curator, cost), threshold = release_threshold(curator, cost);
    record_mechanism(&curator->budget->record, "thresholded_gaussian", "categories", 1,
                     "\"sensitivity\":%d,\"sigma\":%.17g,\"threshold\":%.17g",
                     curator->max_rows_per_unit, sigma, threshold);

    FrequentKeys frequent = {.null_count = (double)null_count};
    add_noise(curator, &frequent.null_count, 1, sigma);
    int capacity = 0;
    for (size_t first = 0, end = 0; first < key_count; first = end) {
        while (end < key_count && keys[end] == keys[first])
            end++;
        double count = (double)(end - first);
        add_noise(curator, &count, 1, sigma);
        if (count < threshold)
            continue;
        if (frequent.count == capacity) {
            capacity = 2 * capacity + 16;
            REALLOCATE(frequent.passed, capacity);
        }
        frequent.passed[frequent.count++] = (KeyCount){keys[first], count};
    }
    return frequent;
}

Batch draw_batch(Curator *curator)
{
    require_proper_use(!curator->batch_is_drawn && curator->steps_taken < curator->sgd.steps,
                       "each planned step draws one batch");
    curator->batch_is_drawn = true;
    curator->steps_taken++;

    /* The gaps between the successes of independent trials are geometric. */
    double scale = -1 / log1p(-curator->sgd.sampling_rate);
    size_t count = 0;
    for (size_t unit = 0;; unit++) {
        double gap = secret_geometric(curator->budget->secret, scale);
        if (gap >= (double)(curator->rows.unit_count - unit))
            return (Batch){curator->batch, count};
        unit += (size_t)gap;
        if (count == curator->batch_capacity) {
            curator->batch_capacity = 2 * count + 64;
            REALLOCATE(curator->batch, curator->batch_capacity);
        }
        curator->batch[count++] = unit;
    }
}

void release_gradient(Curator *curator, double *sum, size_t count)
{
    require_proper_use(curator->batch_is_drawn, "each gradient has a batch of its own");
    curator->batch_is_drawn = false;
    double sigma = curator->sgd.noise_multiplier;
    record_mechanism(&curator->budget->record, "subsampled_gaussian", "critic gradient", 1,
                     "\"sensitivity\":1,\"sigma\":%.17g,\"sampling_rate\":%.17g", sigma,
                     curator->sgd.sampling_rate);
    add_noise(curator, sum, count, sigma);
}

int *draw_parts(Curator *curator, int part_count)
{
    int *parts = ALLOCATE(int, curator->rows.unit_count);
    for (size_t unit = 0; unit < curator->rows.unit_count; unit++)
        parts[unit] = (int)secret_below(curator->budget->secret, part_count);
    return parts;
}
