#include "discovery/calendars.h"

#include "base/common.h"
#include "discovery/pairs.h"
#include "discovery/zones.h"
#include "model/calendar.h"
#include "model/formula.h"

#define HOURS 24
#define SHARE_NOISE 0.002
/* How far a cycle's shares must be from even, in total variation, for it to get a feature. */
#define UNEVEN_WEEK 0.02
#define UNEVEN_DAY 0.03
#define UNEVEN_MONTH 0.2
#define UNEVEN_YEAR 0.08
/* With rows this far above a step's noise, a feature is cheap enough to add for its relations
 * alone. */
#define AMPLE_STRENGTH 150
/* A cycle is of use where this share of the pairs of rows lie so many days apart. */
#define SPREAD_SHARE 0.3
#define DAYS_FOR_CLOCK 2
#define DAYS_FOR_WEEK 10
#define DAYS_FOR_YEAR 1000

/* A column as the wall's calendar and clock show it. */
typedef struct Dial {
    const Probe *probe;
    const Zone *zone;    /* or NULL */
    const Probe *anchor; /* that a residual measures it from, or NULL */
    Cycle cycle;
    double days;
} Dial;

static double local_days(const Dial *dial, const Cell *row)
{
    double moment = row[dial->probe->feature].number * dial->probe->traits->unit;
    if (dial->zone)
        moment += dial->zone->offset_at(dial->zone->rules, moment);
    double days = moment / MICROSECONDS_PER_DAY;
    return fabs(days) < MAX_DAY ? days : NAN;
}

static int place_of_row(const void *context, const Cell *row)
{
    const Dial *dial = context;
    double days = local_days(dial, row);
    return isnan(days) ? NONE : place_in_cycle(dial->cycle, (int64_t)floor(days)) - 1;
}

static int hour_of_row(const void *context, const Cell *row)
{
    double days = local_days(context, row);
    return isnan(days) ? NONE : (int)((days - floor(days)) * HOURS + 1e-6) % HOURS;
}

static double spread_term(const void *candidate, const Neighbours *rows)
{
    const Dial *dial = candidate;
    const Probe *from = dial->anchor ? dial->anchor : dial->probe;
    double distance =
        rows->row[dial->probe->feature].number * dial->probe->traits->unit -
        (dial->anchor ? rows->row : rows->other)[from->feature].number * from->traits->unit;
    if (isnan(distance))
        return 0;
    return fabs(distance) >= dial->days * MICROSECONDS_PER_DAY ? 1 - SPREAD_SHARE : -SPREAD_SHARE;
}

/* Whether its values lie this far from each other, or from their anchor. */
static bool spreads_over(Discovery *discovery, Dial dial, double days)
{
    int features[] = {dial.probe->feature,
                      dial.anchor ? dial.anchor->feature : dial.probe->feature};
    dial.days = days;
    return estimate_mean(discovery, (FeatureList){features, 2}, (Scoring){spread_term, &dial})
               .value > 0;
}

/* About the total variation between the shares and even ones; 0 if noise could explain it. */
static double unevenness(Discovery *discovery, const Dial *dial, int size,
                         int (*bin_of)(const void *, const Cell *))
{
    const Estimate *shares = estimate_shares(
        discovery, (RowBinning){size, bin_of, dial, {&dial->probe->feature, 1}}, SHARE_NOISE, 1);
    double total = 0, squares = 0, variation = 0;
    for (int bin = 0; bin < size; bin++)
        total += shares[bin].value;
    for (int bin = 0; bin < size; bin++) {
        squares += pow(shares[bin].value - total / size, 2);
        variation += fabs(shares[bin].value - total / size) / 2;
    }
    double variance = pow(shares->noise, 2) + fmax(total, 0) / size / discovery->rows;
    bool is_real = total > 0 && squares > variance * (size + 4 * sqrt(2 * size));
    return is_real ? fmin(variation, sqrt(size * (squares - size * variance)) / 2) / total : 0;
}

static bool is_uneven(Discovery *discovery, Dial dial, Cycle cycle, double least)
{
    dial.cycle = cycle;
    return unevenness(discovery, &dial, cycle_length(cycle), place_of_row) > least;
}

static bool is_ample(const Discovery *discovery)
{
    return discovery->rows > AMPLE_STRENGTH *
                                 curator_noise(discovery->curator, discovery->step_cost) *
                                 sqrt(discovery->probe_count / 10.0);
}

/* Gives a plain date the cycles that it has. */
static void add_cycles(Discovery *discovery, Dial dial, int date)
{
    static const char *const NAMES[CYCLE_COUNT] = {"month", "day of the month", "weekday"};
    bool is_stated = directive_of(dial.probe, FINDING_CALENDAR)->is_stated;
    if (!is_stated && !spreads_over(discovery, dial, DAYS_FOR_WEEK))
        return;
    bool has[CYCLE_COUNT] = {0};
    has[CYCLE_MONTH] =
        spreads_over(discovery, dial, DAYS_FOR_YEAR) &&
        (is_ample(discovery) || is_uneven(discovery, dial, CYCLE_MONTH, UNEVEN_YEAR));
    has[CYCLE_DAY_OF_MONTH] = is_uneven(discovery, dial, CYCLE_DAY_OF_MONTH, UNEVEN_MONTH);
    has[CYCLE_WEEKDAY] =
        !has[CYCLE_DAY_OF_MONTH] && (is_stated || is_ample(discovery) ||
                                     is_uneven(discovery, dial, CYCLE_WEEKDAY, UNEVEN_WEEK));
    const char *words = NULL;
    for (Cycle cycle = 0; cycle < CYCLE_COUNT; cycle++)
        if (has[cycle])
            words = words ? format_text("%s and %s", words, NAMES[cycle]) : NAMES[cycle];
    if (!words)
        return;
    Schema *schema = discovery->schema;
    set_transform(&schema->columns[date], TRANSFORM_CALENDAR,
                  format_text("it keeps its %s", words));
    for (Cycle cycle = 0; cycle < CYCLE_COUNT; cycle++) {
        if (!has[cycle])
            continue;
        add_number(&schema->columns[date], cycle);
        add_feature(schema, date, (Feature){FEATURE_NUMBER, true, true, 1, cycle_length(cycle)});
    }
}

/* The same range in days. A day of slack is room for any zone. */
static Feature in_days(const Feature *feature, double steps_per_day, int slack)
{
    return (Feature){FEATURE_NUMBER, feature->nullable, true,
                     floor(feature->min / steps_per_day) - slack,
                     floor(feature->max / steps_per_day) + slack};
}

/* Moves the column's transform, a plain one or a gap from an anchor, to a part that holds its date.
 */
static int split_off_clock(Discovery *discovery, const Dial *dial)
{
    Schema *schema = discovery->schema;
    int whole = dial->probe->modelled;
    double steps_per_day = MICROSECONDS_PER_DAY / dial->probe->traits->unit;
    int date =
        wrap_column(schema, whole, TRANSFORM_CLOCK,
                    dial->zone ? format_text("it keeps its time of day in %s", dial->zone->name)
                               : "it keeps its time of day");
    Column *part = &schema->columns[date];
    part->type_name = "pg_catalog.date";
    part->placeholder = NULL;
    part->step = 0;
    part->bounds = in_days(&part->bounds, steps_per_day, dial->zone != NULL);
    for (int slot = 0; slot < part->feature_count; slot++) {
        Feature *feature = &schema->features[part->features[slot]];
        *feature = in_days(feature, steps_per_day, dial->zone != NULL);
    }
    if (dial->anchor) {
        Formula formula = {.rounds_down = true,
                           .grid = 1,
                           .term_count = 1,
                           .weights = {dial->anchor->traits->unit / MICROSECONDS_PER_DAY}};
        set_transform(part, TRANSFORM_RESIDUAL, part->reason);
        add_input(part, dial->anchor->column);
        store_formula(&formula, part);
        schema->features[part->features[0]] =
            (Feature){FEATURE_NUMBER, true, true, -MAX_DAY, MAX_DAY};
    }

    Feature time = dial->probe->bounds;
    time.nullable = true;
    time.min = 0;
    time.max = steps_per_day - 1;
    time.step_count -= time.step_count > 0 && time.steps[time.step_count - 1] >= steps_per_day;
    add_feature(schema, whole, time);
    if (dial->zone)
        add_text(&schema->columns[whole], dial->zone->name);
    return date;
}

static void add_weekday(Discovery *discovery, const Dial *dial, int date)
{
    if (!spreads_over(discovery, *dial, 2 * DAYS_FOR_WEEK) ||
        !is_uneven(discovery, *dial, CYCLE_WEEKDAY, UNEVEN_WEEK))
        return;
    Schema *schema = discovery->schema;
    wrap_column(schema, date, TRANSFORM_WEEKDAY, "it keeps its weekday");
    add_input(&schema->columns[date], dial->anchor->column);
    add_feature(schema, date,
                (Feature){FEATURE_NUMBER, true, true, 1, cycle_length(CYCLE_WEEKDAY)});
}

/* The column that a time is measured from, if there is just the one. */
static const Probe *find_anchor(const Discovery *discovery, const Column *column)
{
    bool is_gap = column->transform == TRANSFORM_GAP ||
                  (column->transform == TRANSFORM_RESIDUAL && column->input_count == 1 &&
                   stored_formula(column).part == PART_NONE);
    FOR_EACH_PROBE(probe, discovery)
    if (is_gap && probe->column == column->inputs[0])
        return probe;
    return NULL;
}

static void find_calendar(Discovery *discovery, Probe *probe)
{
    const Schema *schema = discovery->schema;
    Dial dial = {probe, probe->traits->zones,
                 find_anchor(discovery, &schema->columns[probe->modelled])};
    bool is_stated = directive_of(probe, FINDING_CALENDAR)->is_stated;
    if (!is_underived(schema, probe) && !dial.anchor)
        return;
    int date = probe->modelled;
    if (probe->scale == SCALE_TIMESTAMP) {
        if (!is_stated && !spreads_over(discovery, dial, DAYS_FOR_CLOCK))
            return;
        if (dial.zone)
            dial.zone = choose_zone(discovery, probe);
        if (dial.anchor && unevenness(discovery, &dial, HOURS, hour_of_row) <= UNEVEN_DAY)
            return;
        /* On the anchor's own day, the drawn time may come before it. */
        if (dial.anchor && schema->columns[probe->modelled].transform != TRANSFORM_GAP)
            keep_order(discovery, probe, dial.anchor);
        date = split_off_clock(discovery, &dial);
    }
    if (dial.anchor)
        add_weekday(discovery, &dial, date);
    else
        add_cycles(discovery, dial, date);
}

void find_calendars(Discovery *discovery)
{
    FOR_EACH_PROBE(probe, discovery)
    {
        const Directive *directive = directive_of(probe, FINDING_CALENDAR);
        if (is_instant(probe) && !probe->is_operand_only && !directive->is_forbidden &&
            (directive->is_stated || can_continue(discovery)))
            find_calendar(discovery, probe);
    }
}
