/*
 * One step's loss is put on a grid so that the result dominates it (Doroshenko and others, "Connect
 * the dots", 2022), and the steps are added up by convolution. Whatever is cut off or rounded on
 * the way is bounded and added to delta. The choices of grid, tilt and window affect only how tight
 * the bound is.
 */
#include "privacy/losses.h"

#include <float.h>
#include <math.h>

#include "base/common.h"
#include "privacy/convolve.h"
#include "privacy/normal.h"

/* The share of the expected delta that each cut-off tail may add. */
#define TAIL_SHARE 1e-4
/* Covers rounding in the masses of one step, and in the final sum. */
#define ROUNDING_MARGIN 1.0001
#define MAX_POINTS 0x1p21
/* Chernoff bounds try this many exponents, a factor of sqrt(2) apart. */
#define EXPONENTS 40

/* masses[i] is the probability of the loss (first + i) * spacing. */
typedef struct Losses {
    double *masses;
    long first, count;
    double spacing;
} Losses;

/* The normal mass between two points; the smaller tails are used, since they are precise. */
typedef struct Point {
    double z, smaller_tail;
} Point;

static Point point_at(double z)
{
    return (Point){z, normal_tail(fabs(z))};
}

static double mass_between(Point low, Point high)
{
    if (low.z < 0 && high.z > 0)
        return 1 - low.smaller_tail - high.smaller_tail;
    return fabs(low.smaller_tail - high.smaller_tail);
}

/* A step's output is N(0, 1) without the unit, and N(shift, 1) if the unit is drawn. */
static double loss_of_output(double output, double rate, double shift)
{
    return log1p(rate * expm1(shift * (output - shift / 2)));
}

static double output_of_loss(double loss, double rate, double shift)
{
    return log1p(fmax(expm1(loss) / rate, -1)) / shift + shift / 2;
}

/*
 * The loss of one step when the unit is present. The mass between two grid points is split between
 * them so that its probability is kept both with and without the unit. At most 3 * `tail` of either
 * distribution is left out.
 */
static Losses step_losses(Composition sgd, double spacing, double tail, double max_points)
{
    double rate = sgd.sampling_rate, shift = 1 / sgd.noise_multiplier;
    double reach = normal_tail_point(tail);
    double lowest = loss_of_output(-reach, rate, shift);
    double highest =
        loss_of_output(fmax(reach, shift + normal_tail_point(tail / rate)), rate, shift);
    Losses losses = {.spacing = fmax(spacing, (highest - lowest) / max_points)};
    losses.first = lround(floor(lowest / losses.spacing));
    losses.count = lround(ceil(highest / losses.spacing)) - losses.first + 1;
    losses.masses = ALLOCATE(double, losses.count);

    double loss = (double)losses.first * losses.spacing, gap = -expm1(-losses.spacing);
    Point absent = point_at(output_of_loss(loss, rate, shift)), drawn = point_at(absent.z - shift);
    for (long i = 1; i < losses.count; i++) {
        double next_loss = (double)(losses.first + i) * losses.spacing;
        Point next_absent = point_at(output_of_loss(next_loss, rate, shift));
        Point next_drawn = point_at(next_absent.z - shift);
        double without = mass_between(absent, next_absent);
        double with = (1 - rate) * without + rate * mass_between(drawn, next_drawn);
        double upper = fmin(fmax((with - exp(loss) * without) / gap, 0), with);
        losses.masses[i - 1] += with - upper;
        losses.masses[i] = upper;
        loss = next_loss, absent = next_absent, drawn = next_drawn;
    }
    return losses;
}

/* The loss of the same pair of distributions, taken in the other order. */
static Losses swapped(Losses losses)
{
    Losses other = losses;
    other.first = -(losses.first + losses.count - 1);
    other.masses = ALLOCATE(double, losses.count);
    for (long i = 0; i < losses.count; i++)
        other.masses[i] =
            losses.masses[losses.count - 1 - i] * exp((double)(other.first + i) * losses.spacing);
    return other;
}

/* log E[exp(exponent * loss)], by Horner's rule toward the end whose factor is largest. */
static double log_moment(const Losses *losses, double exponent)
{
    double ratio = exp(-fabs(exponent) * losses->spacing), sum = 0;
    long last = losses->count - 1;
    for (long i = 0; i <= last; i++)
        sum = sum * ratio + (losses->masses[exponent > 0 ? i : last - i] + DBL_MIN);
    check_cancel();
    return log(sum) +
           exponent * (double)(losses->first + (exponent > 0 ? last : 0)) * losses->spacing;
}

static double nth_exponent(const Losses *losses, double steps, int n)
{
    return exp2(-n / 2.0) * 16 / (losses->spacing * sqrt(steps));
}

/*
 * Masses are convolved after weighting by exp(exponent * loss), which moves the tail that decides
 * delta toward the middle, clear of rounding errors. A unit of tilted mass, wherever it lies, adds
 * at most `leverage` to delta.
 */
typedef struct Tilt {
    double exponent, log_moment, leverage;
} Tilt;

/* The mildest tilt with at most the wanted leverage, or else the one with the least. */
static Tilt choose_tilt(const Losses *losses, Composition all, double epsilon, double wanted)
{
    Tilt best = {.log_moment = log_moment(losses, 0), .leverage = 1};
    for (int n = EXPONENTS; n >= 0 && best.leverage > wanted; n--) {
        double t = nth_exponent(losses, all.steps, n), moment = log_moment(losses, t);
        double leverage = exp(all.steps * moment + t * (t + 1) * all.mu * all.mu / 2 -
                              t * (epsilon + log1p(1 / t)) - log1p(t));
        if (leverage < best.leverage)
            best = (Tilt){t, moment, leverage};
    }
    return best;
}

/* A grid position beyond which, on the side of `sign`, the tilted sum has at most this mass. */
static long window_edge(const Losses *losses, double steps, Tilt tilt, int sign, double mass)
{
    double edge = INFINITY;
    for (int n = 0; n <= EXPONENTS; n++) {
        double t = nth_exponent(losses, steps, n);
        double moment = log_moment(losses, tilt.exponent + sign * t) - tilt.log_moment;
        double bound = (steps * moment - log(mass)) / t;
        if (bound > edge)
            break; /* the bound has one minimum */
        edge = bound;
    }
    return sign * lround(ceil(edge / losses->spacing));
}

/* Delta for one direction, or NAN if that needs more than `max_points`. */
static double directed_delta(const Losses *losses, Composition all, double epsilon, double expected,
                             double max_points)
{
    Tilt tilt = choose_tilt(losses, all, epsilon, expected * 1e8 / all.steps);
    double outside = TAIL_SHARE * expected / tilt.leverage;
    if (outside >= 0.5)
        return tilt.leverage;
    long low = window_edge(losses, all.steps, tilt, -1, outside);
    long high = window_edge(losses, all.steps, tilt, 1, outside);
    if ((double)(high - low) > max_points)
        return NAN;
    size_t size = 2;
    while ((long)size <= high - low)
        size *= 2;

    double *masses = ALLOCATE(double, size);
    for (long i = 0, at = losses->first; i < losses->count; i++, at++)
        masses[(size_t)at % size] +=
            exp(log(losses->masses[i]) + tilt.exponent * (double)at * losses->spacing -
                tilt.log_moment);
    double rounding = convolve_copies(masses, size, all.steps);

    /* Mass from outside the window wraps into it, which can only raise this sum. */
    double delta = tilt.leverage * (2 * outside + rounding);
    for (long at = low; at <= high; at++) {
        double loss = (double)at * losses->spacing;
        double rest = gaussian_delta(all.mu, epsilon - loss);
        if (rest > 0)
            delta += masses[(size_t)at % size] *
                     exp(all.steps * tilt.log_moment - tilt.exponent * loss + log(rest));
    }
    deallocate(masses);
    return delta;
}

double composition_delta(Composition all, double epsilon, double expected_delta)
{
    if (all.steps == 0 || all.sampling_rate == 0)
        return ROUNDING_MARGIN * gaussian_delta(all.mu, epsilon);
    if (all.sampling_rate == 1)
        return ROUNDING_MARGIN *
               gaussian_delta(hypot(all.mu, sqrt(all.steps) / all.noise_multiplier), epsilon);

    /* The grid adds up to spacing^2 / 4 to a step's variance: here, about 0.1% to epsilon. */
    double root_steps = sqrt(all.steps + 16);
    double spacing = fmin(epsilon, 5 * sqrt(epsilon)) / (48 * root_steps);
    spacing = CLAMP(spacing, 1e-12, 1);
    double max_points = fmin(2048 * root_steps, MAX_POINTS);
    double tail = TAIL_SHARE * expected_delta / all.steps;
    for (;;) {
        Losses removing = step_losses(all, spacing, tail, max_points), adding = swapped(removing);
        double removed = directed_delta(&removing, all, epsilon, expected_delta, max_points);
        double added = directed_delta(&adding, all, epsilon, expected_delta, max_points);
        deallocate(removing.masses);
        deallocate(adding.masses);
        if (!isnan(removed + added))
            return ROUNDING_MARGIN * (fmax(removed, added) + 3 * tail * all.steps);
        spacing = 2 * removing.spacing;
    }
}
