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
/* The most tilted mass that may lie on either side of the window. */
#define MAX_OUTSIDE 1e-8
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
static Losses step_losses(SgdRun sgd, double spacing, double tail, double max_points)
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
 * delta toward the middle, clear of rounding errors.
 */
typedef struct Tilt {
    double exponent, log_moment;
} Tilt;

/* The most that a unit of tilted mass, wherever it lies, adds to delta at this epsilon. */
static double leverage(Tilt tilt, double steps, double epsilon)
{
    double t = tilt.exponent;
    return t == 0 ? 1 : exp(steps * tilt.log_moment - t * (epsilon + log1p(1 / t)) - log1p(t));
}

/* The mildest tilt with at most the wanted leverage, or else the one with the least. */
static Tilt choose_tilt(const Losses *losses, double steps, double epsilon, double wanted)
{
    Tilt best = {0, log_moment(losses, 0)};
    for (int n = EXPONENTS; n >= 0 && leverage(best, steps, epsilon) > wanted; n--) {
        double t = nth_exponent(losses, steps, n);
        Tilt tilt = {t, log_moment(losses, t)};
        if (leverage(tilt, steps, epsilon) < leverage(best, steps, epsilon))
            best = tilt;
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

/* The tilted loss of all steps in one direction, on the grid positions from `low` to `high`. */
typedef struct TotalLoss {
    double *masses; /* by position, modulo `size` */
    size_t size;
    long low, high;
    double spacing, steps;
    Tilt tilt;
    double stray; /* tilted mass that may be missing or misplaced */
    double cut;   /* mass that the steps left out */
} TotalLoss;

/* Where the result should be tight, and what is asked of each direction's total loss. */
typedef struct Question {
    double epsilon, delta, mu;
    double (*answer)(const TotalLoss *total, const struct Question *question);
} Question;

/* Mass from outside the window wraps into it, which can only raise delta. */
static double mass_at(const TotalLoss *total, long at)
{
    if (at < total->low || at > total->high)
        return 0;
    return total->masses[(size_t)at % total->size] *
           exp(total->steps * total->tilt.log_moment -
               total->tilt.exponent * (double)at * total->spacing);
}

static double with_margins(const TotalLoss *total, double epsilon, double delta)
{
    double stray = leverage(total->tilt, total->steps, epsilon) * total->stray;
    return ROUNDING_MARGIN * (delta + stray + total->cut);
}

static double delta_at_epsilon(const TotalLoss *total, const Question *question)
{
    double epsilon = question->epsilon, delta = 0;
    for (long at = total->high; at >= total->low && (double)at * total->spacing > epsilon; at--)
        delta -= mass_at(total, at) * expm1(epsilon - (double)at * total->spacing);
    return with_margins(total, epsilon, delta);
}

/*
 * Both curves fall as epsilon grows. So it is enough that the run's delta at each grid point is
 * under the budget's at the next, and at the last point under the budget's own delta.
 */
static double excess_over_budget(const TotalLoss *total, const Question *question)
{
    double decay = exp(-total->spacing), allowed = question->delta;
    double delta = 0, mass_above = 0, excess = 0;
    for (long at = GREATER(total->high, lround(question->epsilon / total->spacing)); at >= 0;
         at--) {
        double epsilon = (double)at * total->spacing;
        double ratio = with_margins(total, epsilon, delta) / allowed;
        excess = isnan(ratio) ? INFINITY : fmax(excess, ratio);
        allowed = question->delta + (1 - question->delta) * gaussian_delta(question->mu, epsilon);
        mass_above += mass_at(total, at);
        delta = decay * delta - expm1(-total->spacing) * mass_above;
    }
    return excess;
}

/* NAN if the answer needs more than `max_points`. */
static double answer_one_way(const Losses *losses, double steps, const Question *question,
                             double max_points)
{
    Tilt tilt = choose_tilt(losses, steps, question->epsilon, question->delta * 1e8 / steps);
    double outside =
        fmin(TAIL_SHARE * question->delta / leverage(tilt, steps, question->epsilon), MAX_OUTSIDE);
    TotalLoss total = {
        .size = 2,
        .low = window_edge(losses, steps, tilt, -1, outside),
        .high = window_edge(losses, steps, tilt, 1, outside),
        .spacing = losses->spacing,
        .steps = steps,
        .tilt = tilt,
        .cut = 3 * TAIL_SHARE * question->delta,
    };
    if ((double)(total.high - total.low) > max_points)
        return NAN;
    while ((long)total.size <= total.high - total.low)
        total.size *= 2;

    total.masses = ALLOCATE(double, total.size);
    for (long i = 0, at = losses->first; i < losses->count; i++, at++)
        total.masses[(size_t)at % total.size] +=
            exp(log(losses->masses[i]) + tilt.exponent * (double)at * losses->spacing -
                tilt.log_moment);
    total.stray = 2 * outside + convolve_copies(total.masses, total.size, steps);
    double answer = question->answer(&total, question);
    deallocate(total.masses);
    return isnan(answer) ? INFINITY : answer;
}

static double answer_both_ways(SgdRun run, Question question)
{
    /* The grid adds up to spacing^2 / 4 to a step's variance: here, about 0.1% to epsilon. */
    double root_steps = sqrt(run.steps + 16);
    double spacing = fmin(question.epsilon, 5 * sqrt(question.epsilon)) / (48 * root_steps);
    spacing = CLAMP(spacing, 1e-12, 1);
    double max_points = fmin(2048 * root_steps, MAX_POINTS);
    double tail = TAIL_SHARE * question.delta / run.steps;
    for (;;) {
        Losses removing = step_losses(run, spacing, tail, max_points), adding = swapped(removing);
        double removed = answer_one_way(&removing, run.steps, &question, max_points);
        double added = answer_one_way(&adding, run.steps, &question, max_points);
        deallocate(removing.masses);
        deallocate(adding.masses);
        if (!isnan(removed + added))
            return fmax(removed, added);
        spacing = 2 * removing.spacing;
    }
}

double sgd_delta(SgdRun run, double epsilon, double expected_delta)
{
    if (run.steps == 0 || run.sampling_rate == 0)
        return 0;
    if (run.sampling_rate == 1)
        return ROUNDING_MARGIN * gaussian_delta(sqrt(run.steps) / run.noise_multiplier, epsilon);
    return answer_both_ways(run, (Question){epsilon, expected_delta, 0, delta_at_epsilon});
}

double sgd_excess(SgdRun run, double mu, double delta)
{
    if (run.sampling_rate == 1)
        return ROUNDING_MARGIN * sqrt(run.steps) / run.noise_multiplier / mu;
    /* From here on the Gaussian part adds less than `delta` to the budget's curve. */
    double epsilon = mu * (mu / 2 + fmax(normal_tail_point(delta), 1));
    return answer_both_ways(run, (Question){epsilon, delta, mu, excess_over_budget});
}
