#include "pg/train/cascade/survey.h"

#include "base/common.h"
#include "domain/learn.h"
#include "pg/train/cascade/candidates.h"
#include "pg/types/scalars.h"
#include "pg/util/settings.h"
#include "privacy/intake.h"

/* Shares of a table's budget. */
#define RULES_SHARE 0.04
#define RANGE_SHARE 0.08
#define WEEKDAYS_SHARE 0.015
#define ORPHANS_SHARE 0.01
#define POPULARITY_SHARE 0.15

/* The share of units that may start before the timeline, or end after it. */
#define RANGE_TAIL 0.002
#define LEAST_ORPHAN_DEVIATIONS 3
#define LEAST_WEEKDAY_DEVIATIONS 2.5

enum {
    FIRST_TIME,
    LAST_TIME,
    TIME_FEATURES
};

typedef struct Survey {
    const SourceTable *table;
    Lookup **lookups;
    Candidates *candidates;
    UnitSums **popularity; /* by link; or NULL */
    int popularity_count;
    UnitSums *orphans, *weekdays; /* or NULL */

    /* A row for each unit, with its first and last time. */
    Intake *intake;
    Feature time_feature;
    double first, last;
} Survey;

static Cell time_cell(const Survey *survey, double time)
{
    const SourceColumn *column = &survey->table->columns[survey->table->links->timeline.column];
    double number = rint(floor(time) * steps_per_scalar(&column->type.number));
    return (Cell){.number =
                      CLAMP(number, survey->time_feature.min, survey->time_feature.max) + 0.0};
}

static void end_unit(Survey *survey)
{
    for (int i = 0; i < survey->table->links->link_count; i++)
        if (survey->popularity[i])
            unit_sums_end_unit(survey->popularity[i]);
    if (survey->orphans)
        unit_sums_end_unit(survey->orphans);
    if (survey->weekdays)
        unit_sums_end_unit(survey->weekdays);
    if (isnan(survey->first))
        return;
    intake_start_unit(survey->intake);
    Cell *cells = intake_next_row(survey->intake);
    if (cells) {
        cells[FIRST_TIME] = time_cell(survey, survey->first);
        cells[LAST_TIME] = time_cell(survey, survey->last);
    }
    survey->first = survey->last = NAN;
}

static void survey_row(void *context, const RealRow *row)
{
    Survey *survey = context;
    const Links *links = survey->table->links;
    if (row->starts_unit)
        end_unit(survey);
    if (survey->candidates)
        test_candidates(survey->candidates, row);
    for (int i = 0; i < links->link_count; i++)
        if (survey->popularity[i])
            unit_sums_add(survey->popularity[i],
                          lookup_find(survey->lookups[i], row->record->scalars), 1);
    if (survey->orphans && !row->record->parent)
        unit_sums_add(survey->orphans, 0, 1);
    double time = survey->intake ? row->record->scalars[links->timeline.column] : NAN;
    survey->first = fmin(survey->first, time);
    survey->last = fmax(survey->last, time);
    if (survey->weekdays && !isnan(time))
        unit_sums_add(survey->weekdays, weekday_of(time), 1);
}

/* The number below which this share of a learnt domain lies, or NaN if it has no numbers. */
static double domain_quantile(const Domain *domain, double share)
{
    double low = INFINITY, high = -INFINITY;
    for (int mode = 0; mode < domain->mode_count; mode++) {
        for (int i = 0; i < domain->modes[mode].bin_count; i++) {
            const Bin *bin = &domain->modes[mode].bins[i];
            if (bin->kind == BIN_NUMBERS && isfinite(bin->low) && isfinite(bin->high)) {
                low = fmin(low, bin->low);
                high = fmax(high, bin->high);
            }
        }
    }
    for (int round = 0; round < 64 && low < high; round++) {
        double middle = low / 2 + high / 2, below = 0, total = 0;
        for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
             mode++) {
            double weight = 0, weight_below = 0;
            for (int i = 0; i < mode->bin_count; i++) {
                Bin bin = mode->bins[i];
                weight += bin.weight;
                if (bin.kind == BIN_NUMBERS)
                    weight_below += bin.weight * bin_restrict(&bin, -INFINITY, middle);
            }
            total += fmax(mode->count, 1);
            below += fmax(mode->count, 1) * weight_below / weight;
        }
        *(below < share * total ? &low : &high) = middle;
    }
    return isfinite(high) ? high : NAN;
}

static void learn_time_range(Survey *survey, Curator *curator)
{
    Timeline *timeline = &survey->table->links->timeline;
    Feature features[TIME_FEATURES] = {survey->time_feature, survey->time_feature};
    curator_calibrate(curator, (BudgetPlan){count_searches(features, TIME_FEATURES)});
    Domain *domains = learn_domains(curator, features, TIME_FEATURES, 0.95).domains;
    double steps = steps_per_scalar(&survey->table->columns[timeline->column].type.number);
    double begin = domain_quantile(&domains[FIRST_TIME], RANGE_TAIL);
    double end = domain_quantile(&domains[LAST_TIME], 1 - RANGE_TAIL);
    double fallback = CLAMP(0, survey->time_feature.min, survey->time_feature.max);
    timeline->begin = ceil((isnan(begin) ? fallback : begin) / steps - 1e-6);
    timeline->end = fmax(timeline->begin, floor(end / steps + 1e-6));
}

/* Differences between the days are believed as far as noise does not explain them. */
static void set_weekdays(Timeline *timeline, NoisySums noisy)
{
    double mean = 0, squares = 0, variance = noisy.deviation * noisy.deviation;
    for (int day = 0; day < WEEKDAYS; day++)
        mean += noisy.values[day] / WEEKDAYS;
    for (int day = 0; day < WEEKDAYS; day++)
        squares += pow(noisy.values[day] - mean, 2);
    double trust = fmax(1 - (WEEKDAYS + 1) * variance / squares, 0);
    for (int day = 0; day < WEEKDAYS; day++) {
        double count = mean + trust * (noisy.values[day] - mean);
        bool is_unused = count < fmin(LEAST_WEEKDAY_DEVIATIONS * noisy.deviation, mean / 3);
        timeline->weekdays[day] = is_unused ? 0 : (float)fmax(count, 1);
    }
}

static void release_survey(Survey *survey, const Tables *tables, Curator *curator,
                           double table_cost)
{
    Links *links = survey->table->links;
    if (survey->intake)
        intake_close(survey->intake);
    if (survey->candidates)
        adopt_candidates(survey->candidates, curator, RULES_SHARE * table_cost);
    for (int i = 0; i < links->link_count; i++)
        if (survey->popularity[i])
            set_popularity(
                tables, &links->links[i],
                unit_sums_release(survey->popularity[i], curator, "popularity of public keys",
                                  POPULARITY_SHARE * table_cost / survey->popularity_count));
    if (survey->orphans) {
        NoisySums noisy = unit_sums_release(survey->orphans, curator, "rows without an owner",
                                            ORPHANS_SHARE * table_cost);
        if (noisy.values[0] > LEAST_ORPHAN_DEVIATIONS * noisy.deviation)
            links->orphan_rate = noisy.values[0];
    }
    if (survey->weekdays)
        set_weekdays(&links->timeline, unit_sums_release(survey->weekdays, curator, "weekdays",
                                                         WEEKDAYS_SHARE * table_cost));
    if (links->timeline.column != NONE)
        learn_time_range(survey, curator);
}

double survey_table(const Tables *tables, const SourceTable *table, Budget *budget,
                    double table_cost)
{
    const Links *links = table->links;
    RealScan scan = real_scan(tables->graph, table);
    Survey survey = {table, open_lookups(tables, table),
                     .popularity = ALLOCATE(UnitSums *, links->link_count), .first = NAN,
                     .last = NAN};
    survey.candidates = open_candidates(tables, &scan, survey.lookups);
    for (int i = 0; i < links->link_count; i++) {
        if (!needs_popularity(tables, &links->links[i]))
            continue;
        survey.popularity[i] =
            unit_sums_open(tables->models[links->links[i].parent]->links->public_row_count);
        survey.popularity_count++;
    }
    const SourceKey *owner = owner_key(table);
    if (owner && !owner->parent->is_hidden && foreign_key_is_nullable(table, owner))
        survey.orphans = unit_sums_open(1);
    bool has_time = links->timeline.column != NONE;
    if (has_time && links->timeline.tick != TICK_INTEGER)
        survey.weekdays = unit_sums_open(WEEKDAYS);
    double share = WEEKDAYS_SHARE * (survey.weekdays != NULL) +
                   RULES_SHARE * (survey.candidates != NULL) + RANGE_SHARE * has_time +
                   ORPHANS_SHARE * (survey.orphans != NULL) +
                   POPULARITY_SHARE * (survey.popularity_count > 0);
    if (share == 0)
        return 0;

    double before = budget_remaining(budget);
    Curator *curator = curator_open(budget, share * table_cost / before, 1, TIME_FEATURES);
    if (has_time) {
        survey.time_feature =
            tables->models[table->position]->schema.columns[links->timeline.column].bounds;
        survey.time_feature.nullable = false;
        survey.intake = intake_open(curator, (size_t)training_memory_kb * 1024);
    }
    scan.consume = survey_row;
    scan.context = &survey;
    scan_real_rows(&scan);
    end_unit(&survey);
    release_survey(&survey, tables, curator, table_cost);
    curator_close(curator);
    return before - budget_remaining(budget);
}
