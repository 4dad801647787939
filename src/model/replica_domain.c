#include "model/replica_domain.h"

#include <float.h>

#include "base/common.h"
#include "domain/step.h"

/* In deviations of a feature's noise. A range stays whole until its halves differ by about this. */
#define BIN_NOISE 4.0
/* Likewise: the rows that are too few to be placed well, and at most those that are missed. */
#define TAIL_ROWS 5.0
#define MISSED_ROWS 1.2
#define MAX_TAIL_SHARE 0.25
/* How the logarithm of a mode's weights rises from its middle to its end. */
#define MODE_SLOPE 30.0
#define MAX_SLOPE 1.0
/* The deviation of the logarithm of a tail's length. */
#define TAIL_SPREAD 0.75
/* The sum of a mode's weights. A bin of missed rows adds up to three times as much. */
#define MODE_WEIGHT 0x1p30

double add_noise(double count, double deviation, Random *random)
{
    double spread = count > 0 ? deviation / hypot(count, deviation) : 0;
    return count * exp(spread * (random_normal(random) - spread / 2));
}

void normalise_shares(double *shares, int count)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += shares[i];
    for (int i = 0; i < count; i++)
        shares[i] /= total;
}

static bool is_range(const Bin *bin)
{
    return bin->kind == BIN_NUMBERS && bin->low < bin->high;
}

/*
 * Halves each range, since rows need not lie evenly in it. `noise` is a fraction of the mode. No
 * other feature sways a value inside its mode, as it may in the source: the slope stands for that.
 */
static void vary_bins(DomainMode *mode, double noise, double slope, Random *random)
{
    /* With room for a bin of missed rows at either end. */
    Bin *bins = ALLOCATE(Bin, 2 * (size_t)mode->bin_count + 2);
    double *shares = ALLOCATE(double, 2 * (size_t)mode->bin_count);
    int count = 0;
    for (const Bin *bin = mode->bins; bin < mode->bins + mode->bin_count; bin++) {
        Bin lower = *bin, upper = *bin;
        double middle = bin->low / 2 + bin->high / 2;
        double part = is_range(bin) ? bin_restrict(&lower, bin->low, middle) : 0;
        if (part > 0 && bin_restrict(&upper, nextafter(middle, INFINITY), bin->high) > 0) {
            shares[count] = part * bin->weight;
            bins[count++] = lower;
        } else {
            part = 0;
        }
        shares[count] = (1 - part) * bin->weight;
        bins[count++] = upper;
    }
    normalise_shares(shares, count);
    double below = 0;
    for (int i = 0; i < count; i++) {
        double rank = 2 * below + shares[i] - 1;
        below += shares[i];
        shares[i] = add_noise(shares[i], noise, random) * exp(slope * rank);
    }
    normalise_shares(shares, count);
    for (int i = 0; i < count; i++)
        bins[i].weight = 1 + (uint32_t)(shares[i] * MODE_WEIGHT);
    *mode = (DomainMode){bins, count};
    deallocate(shares);
}

/* One end of a feature's numbers. */
typedef struct Tail {
    Domain *domain;
    const Feature *feature;
    int direction; /* 1 or -1 */
    double start;
} Tail;

static int mode_from_end(const Tail *tail, int place)
{
    return tail->direction > 0 ? tail->domain->ordered_count - 1 - place : place;
}

static Bin *bin_from_end(const Tail *tail, const DomainMode *mode, int place)
{
    return &mode->bins[tail->direction > 0 ? mode->bin_count - 1 - place : place];
}

/* The number beyond which this share of the rows lies; NaN if there are not so many. */
static double find_start(const Tail *tail, const double *shares, double share)
{
    for (int i = 0; i < tail->domain->ordered_count; i++) {
        const DomainMode *mode = &tail->domain->modes[mode_from_end(tail, i)];
        for (int j = 0; j < mode->bin_count; j++) {
            const Bin *bin = bin_from_end(tail, mode, j);
            share -= shares[mode_from_end(tail, i)] * bin->weight / MODE_WEIGHT;
            if (share < 0)
                return tail->direction > 0 ? bin->low : bin->high;
        }
    }
    return NAN;
}

static double nearest_allowed(double value, double step, const Feature *feature)
{
    if (step_resolves(value, step))
        value = step_multiple(rint(value / step), step);
    return fmax(fmin(value, fmin(feature->max, DBL_MAX)), fmax(feature->min, -DBL_MAX));
}

static void stretch_tail(const Tail *tail, double factor)
{
    for (int i = 0; i < tail->domain->ordered_count; i++) {
        const DomainMode *mode = &tail->domain->modes[i];
        for (Bin *bin = mode->bins; bin < mode->bins + mode->bin_count; bin++) {
            double inner = tail->direction > 0 ? bin->low : bin->high;
            if (!is_range(bin) || (inner - tail->start) * tail->direction < 0)
                continue;
            bin->low = nearest_allowed(tail->start + (bin->low - tail->start) * factor, bin->step,
                                       tail->feature);
            bin->high = nearest_allowed(tail->start + (bin->high - tail->start) * factor, bin->step,
                                        tail->feature);
        }
    }
}

/* Beyond the end, for the length of the tail again, or for one step if it has none. */
static void add_missed_rows(const Tail *tail, double *shares, double share)
{
    int last = mode_from_end(tail, 0);
    DomainMode *mode = &tail->domain->modes[last];
    const Bin *edge = bin_from_end(tail, mode, 0);
    double end = tail->direction > 0 ? edge->high : edge->low;
    double step = fmax(edge->step, tail->feature->whole);
    double reach = fmax(fabs(end - tail->start), step);
    double far = nearest_allowed(end + tail->direction * reach, step, tail->feature);
    if (edge->kind != BIN_NUMBERS || !isfinite(end) || (far - end) * tail->direction <= 0)
        return;
    double ratio = fmin(share / shares[last], 2.9);
    mode->bins[mode->bin_count++] = (Bin){BIN_NUMBERS, 1 + (uint32_t)(ratio * MODE_WEIGHT),
                                          fmin(end, far), fmax(end, far), step};
    shares[last] *= 1 + ratio;
}

void vary_domain(Domain *domain, const Feature *feature, double *shares, double noise,
                 Random *random)
{
    domain->modes = duplicate(domain->modes, domain->mode_count, sizeof(DomainMode));
    for (int mode = 0; mode < domain->mode_count; mode++)
        vary_bins(&domain->modes[mode], BIN_NOISE * noise / fmax(shares[mode], 1e-12),
                  fmin(MODE_SLOPE * noise, MAX_SLOPE) * random_sign(random), random);
    for (int direction = 1; direction >= -1; direction -= 2) {
        Tail tail = {domain, feature, direction};
        tail.start = find_start(&tail, shares, fmin(TAIL_ROWS * noise, MAX_TAIL_SHARE));
        /* Values seldom cross zero, so only a tail that leads away from it can be long. */
        if (!isfinite(tail.start) || (tail.start < 0) != (direction < 0))
            continue;
        add_missed_rows(&tail, shares, MISSED_ROWS * noise * random_unit(random));
        stretch_tail(&tail, exp(TAIL_SPREAD * random_sign(random)));
    }
}
