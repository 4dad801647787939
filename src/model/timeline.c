#include "model/timeline.h"

#include <stdlib.h>

#define DAYS_PER_YEAR 365.2425
/* Closer rows keep their distance. Farther ones take a likely weekday and time of day. */
#define SHORT_GAP (3.0 / 24)
/* Gaps up to twice this have a code each, and each further doubling has this many codes. */
#define CODES_PER_DOUBLING 4

double anchor_time(Tick tick, double days)
{
    return tick == TICK_INTEGER ? floor(2000 + (days + 0.5) / DAYS_PER_YEAR) : days;
}

Window timeline_window(const Timeline *timeline, const double *parent)
{
    Window window = {timeline->begin, timeline->end};
    if (parent && timeline->upper >= 0)
        window.limit =
            fmin(window.limit, floor(anchor_time(timeline->tick, parent[timeline->upper])));
    window.origin = fmin(window.origin, window.limit);
    if (parent && timeline->lower >= 0) {
        double anchor = anchor_time(timeline->tick, parent[timeline->lower]);
        window.origin = fmax(window.origin, timeline->lower_has_clock ? anchor : floor(anchor));
    }
    window.limit = fmax(window.limit, floor(window.origin));
    return window;
}

int weekday_of(double time)
{
    double day = fmod(floor(time), WEEKDAYS);
    return (int)(day < 0 ? day + WEEKDAYS : day);
}

/* Codes grow as the cube root, since minutes matter after a sign-up. The two ends are exact. */
static double encode_share(double part, double whole)
{
    if (isnan(part))
        return NAN;
    if (part <= 0 || part >= whole)
        return part <= 0 ? 0 : MAX_SHARE_CODE;
    return 1 + floor(cbrt(part / whole) * (MAX_SHARE_CODE - 1));
}

static double decode_share(double code, Random *random)
{
    if (!(code > 0) || code >= MAX_SHARE_CODE)
        return code > 0;
    double root = (code - random_unit(random)) / (MAX_SHARE_CODE - 1);
    return root * root * root;
}

/* A window that opens at a time of day lasts until the end of its last day. */
static double window_length(const Timeline *timeline, Window window)
{
    return window.limit + timeline->lower_has_clock - window.origin;
}

double encode_start(const Timeline *timeline, Window window, Siblings siblings)
{
    double first = timeline->lower_has_clock ? siblings.first : floor(siblings.first);
    return encode_share(first - window.origin, window_length(timeline, window));
}

double encode_span(Window window, Siblings siblings)
{
    double first = floor(siblings.first);
    return siblings.count < 2 ? NAN
                              : encode_share(floor(siblings.last) - first, window.limit - first);
}

Siblings decode_siblings(const Timeline *timeline, Window window, double count, double start,
                         double span, Random *random)
{
    if (count == 0)
        return (Siblings){0, NAN, NAN};
    double first = window.origin + decode_share(start, random) * window_length(timeline, window);
    first = timeline->lower_has_clock ? fmin(first, window.limit + 1 - 1.0 / SECONDS_PER_DAY)
                                      : rint(first);
    double left = count < 2 ? 0 : window.limit - floor(first);
    return (Siblings){count, first, floor(first) + rint(decode_share(span, random) * left)};
}

static double gap_units(const Timeline *timeline)
{
    return timeline->tick == TICK_TIMESTAMP ? SECONDS_PER_DAY : 1;
}

double encode_gap(const Timeline *timeline, double previous, double time)
{
    double gap = rint((time - previous) * gap_units(timeline));
    if (!(gap >= 2 * CODES_PER_DOUBLING))
        return gap < 0 ? 0 : gap;
    int doublings;
    double leading = frexp(gap / (2 * CODES_PER_DOUBLING), &doublings);
    return fmin(CODES_PER_DOUBLING * doublings + floor(2 * CODES_PER_DOUBLING * leading),
                MAX_GAP_CODE);
}

double decode_gap(const Timeline *timeline, double code, Random *random)
{
    int whole = code > 0 ? (int)fmin(code, MAX_GAP_CODE) : 0;
    double gap = whole;
    if (whole >= 2 * CODES_PER_DOUBLING)
        gap = floor(ldexp(CODES_PER_DOUBLING + whole % CODES_PER_DOUBLING + random_unit(random),
                          whole / CODES_PER_DOUBLING - 1));
    return gap / gap_units(timeline);
}

double encode_clock(double time)
{
    return isnan(time) ? NAN
                       : fmin(rint((time - floor(time)) * SECONDS_PER_DAY), SECONDS_PER_DAY - 1);
}

/* Time to spare goes mostly to the longest gaps, so that regular steps stay regular. */
static void stretch_gaps(double *gaps, int count, double span, Random *random)
{
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        sum += gaps[i] < SHORT_GAP ? 0 : gaps[i];
        squares += gaps[i] < SHORT_GAP ? 0 : gaps[i] * gaps[i];
    }
    if (sum == 0 && span > 0 && count > 0)
        gaps[random_below(random, count)] = span;
    for (int i = 0; sum > 0 && i < count; i++) {
        if (gaps[i] < SHORT_GAP)
            continue;
        gaps[i] += (span - sum) * (span < sum ? gaps[i] / sum : gaps[i] * gaps[i] / squares);
    }
}

/* A day within `reach` of the one that is due, or a little farther if those are hardly used. */
static double likely_day(const Timeline *timeline, double due, double reach, double earliest,
                         double latest, Random *random)
{
    due = fmax(fmin(due, latest), earliest);
    double total = 0, chosen = due;
    for (int shift = -WEEKDAYS / 2; timeline->tick != TICK_INTEGER && shift <= WEEKDAYS / 2;
         shift++) {
        double day = due + shift, excess = fmax(abs(shift) - reach, 0);
        if (day < earliest || day > latest)
            continue;
        double weight = ldexp(timeline->weekdays[weekday_of(day)], (int)(-4 * excess));
        total += weight;
        if (random_unit(random) * total < weight)
            chosen = day;
    }
    return chosen;
}

void plan_moments(const Timeline *timeline, Window window, Siblings siblings, double *gaps,
                  int count, Random *random, Moment *moments)
{
    double due = floor(siblings.first), delay = siblings.first - window.origin;
    stretch_gaps(gaps, count - 1, siblings.last - due, random);
    double day = due;
    if (delay >= SHORT_GAP)
        day = likely_day(timeline, due, delay / 2, floor(window.origin), window.limit, random);
    moments[0] = (Moment){day, delay < SHORT_GAP && timeline->lower_has_clock ? delay : NAN};
    for (int i = 1; i < count; i++) {
        double gap = gaps[i - 1];
        if (gap < SHORT_GAP && timeline->tick == TICK_TIMESTAMP) {
            moments[i] = (Moment){day, gap};
            continue;
        }
        due += gap;
        bool ends_with_parent = timeline->upper >= 0 && rint(due) >= window.limit;
        day = ends_with_parent
                  ? window.limit
                  : likely_day(timeline, rint(due), gap / 4, day, window.limit, random);
        moments[i] = (Moment){day, NAN};
    }
}

/* The step, up to a quarter of an hour, that two times of day in seconds both keep to. */
static double common_step(double a, double b)
{
    double step = 15 * 60;
    while (step > 1 && (fmod(a, step) != 0 || fmod(b, step) != 0))
        step = step > 5 * 60 ? 5 * 60 : step > 60 ? 60 : 1;
    return step;
}

double moment_time(const Timeline *timeline, Moment moment, double clock, double earliest,
                   Random *random)
{
    if (timeline->tick != TICK_TIMESTAMP)
        return fmax(moment.day, earliest);
    double time =
        isnan(moment.delay) ? moment.day + clock / SECONDS_PER_DAY : earliest + moment.delay;
    if (time < earliest) {
        double soon = random_unit(random);
        time = earliest + soon * soon * fmin(SHORT_GAP, floor(earliest) + 1 - earliest);
    }
    /* The margin keeps a whole second from rounding up to the next. */
    double first = ceil(earliest * SECONDS_PER_DAY - 5e-7), step = common_step(clock, first);
    return fmax(step * rint(time * SECONDS_PER_DAY / step), first) / SECONDS_PER_DAY;
}
