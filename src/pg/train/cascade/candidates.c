#include "pg/train/cascade/candidates.h"

#include "base/common.h"

#define MAX_CANDIDATES 400
#define MAX_ANCHORS 8
#define MAX_PUBLIC_DATES 4
/* How far above the noise the evidence for a rule must lie, and how far that against it may. */
#define LEAST_DEVIATIONS 4.5
#define EXCUSED_DEVIATIONS 2

/* Shares of the rows that must follow a rule. */
#define ALL_ROWS 0.98
#define NEARLY_ALL_ROWS 0.9
#define MOST_ROWS 0.5

/* What is tested of each date of the parent. */
enum {
    IS_LOWER,
    IS_UPPER,
    IS_GREATEST_LOWER,
    IS_LEAST_UPPER,
    ANCHOR_TESTS
};

/* A date of a public table. It is tested for lying before the row's time, and after it. */
typedef struct PublicDate {
    int link, column;
} PublicDate;

typedef struct Tally {
    double holds, fails;
} Tally;

/* Of the values of one column in a run of siblings. */
typedef struct Run {
    double count, sum, greatest;
} Run;

struct Candidates {
    const Tables *tables;
    const SourceTable *table, *parent;
    Lookup **lookups;
    CrossRule *rules;
    int rule_count;
    int anchors[MAX_ANCHORS], anchor_count;
    PublicDate dates[MAX_PUBLIC_DATES];
    int date_count;

    /* The tests of the rules, anchors and dates, and then whether times are consecutive. */
    Tally *tallies; /* of the unit in hand, and at last the noisy ones of all */
    int test_count;
    UnitSums *sums;
    double deviation;

    Run *runs; /* by rule */
    double *parent_scalars;
    Siblings siblings; /* so far */
};

static double rounding_error(const NumberFormat *format, double number)
{
    return format->whole ? 0.51 / format->steps_per_unit : 1e-6 * fabs(number);
}

static double source_scalar(const CrossRule *rule, const Record *record, Lookup **lookups)
{
    if (rule->kind == CROSS_LOOKUP) {
        int row = lookup_find(lookups[rule->source], record->scalars);
        return row == NONE ? NAN : lookup_scalars(lookups[rule->source], row)[rule->source_column];
    }
    if (rule->kind == CROSS_PREVIOUS)
        return record->previous ? record->previous->scalars[rule->column] : NAN;
    const Record *ancestor = record_in_table(record, rule->source);
    return ancestor ? ancestor->scalars[rule->source_column] : NAN;
}

double copied_scalar(const SourceTable *table, const CrossRule *rule, const Record *record,
                     Lookup **lookups)
{
    double scalar = source_scalar(rule, record, lookups);
    if (rule->factor == NONE)
        return scalar;
    /* The product is rounded to the column's own steps. */
    const NumberFormat *format = &table->columns[rule->column].type.number;
    double own = record->scalars[rule->column], product = scalar * record->scalars[rule->factor];
    return fabs(own - product) <= rounding_error(format, product) ? own : product;
}

static bool are_comparable(const SourceColumn *a, const SourceColumn *b)
{
    return a->type.base == b->type.base || (column_is_amount(a) && column_is_amount(b)) ||
           (a->type.is_text && b->type.is_text);
}

static void propose(Candidates *candidates, CrossRuleKind kind, int column, int source,
                    int source_column)
{
    if (candidates->rule_count < MAX_CANDIDATES)
        candidates->rules[candidates->rule_count++] =
            (CrossRule){kind, column, source, source_column, NONE, NONE};
}

static void propose_copies(Candidates *candidates, int column, CrossRuleKind kind, int source,
                           const SourceTable *from)
{
    for (int other = 0; other < from->column_count; other++)
        if (are_comparable(&candidates->table->columns[column], &from->columns[other]))
            propose(candidates, kind, column, source, other);
}

/* In the order in which they win a column. */
static void propose_rules(Candidates *candidates)
{
    const SourceTable *table = candidates->table, *parent = candidates->parent;
    const Model *model = candidates->tables->models[table->position];
    const Links *links = table->links;
    for (int total = 0; parent && total < parent->column_count; total++) {
        if (!column_is_free(candidates->tables->models[parent->position], total) ||
            !column_is_amount(&parent->columns[total]) || column_is_in_key(parent, total))
            continue;
        propose(candidates, CROSS_COUNT, total, table->position, NONE);
        for (int column = 0; column < table->column_count; column++)
            if (column_is_amount(&table->columns[column]) &&
                column_is_modelled(&model->schema.columns[column]))
                propose(candidates, CROSS_SUM, total, table->position, column);
    }
    for (int column = 0; column < table->column_count; column++) {
        bool is_free = column_is_free(model, column);
        if (parent && column_is_integer(&table->columns[column]) &&
            (is_free || column == links->timeline.column))
            propose(candidates, CROSS_POSITION, column, NONE, NONE);
        if (is_free && column_is_integer(&table->columns[column]) &&
            links->timeline.column != NONE && column_is_in_key(table, column))
            propose(candidates, CROSS_POSITION_IN_TIME, column, NONE, NONE);
        if (!is_free || column_is_in_key(table, column))
            continue;
        for (int i = 0; i < links->link_count; i++)
            if (links->links[i].kind == LINK_LOOKUP)
                propose_copies(candidates, column, CROSS_LOOKUP, i,
                               candidates->tables->graph->tables[links->links[i].parent]);
        for (const SourceTable *above = table; owner_key(above); above = owner_key(above)->parent)
            propose_copies(candidates, column, CROSS_ANCESTOR, owner_table(above->links),
                           owner_key(above)->parent);
        if (parent)
            propose(candidates, CROSS_PREVIOUS, column, NONE, NONE);
    }
}

/* An amount that is a quantity times a public price. A column of the row's own makes a better rule.
 */
static void propose_products(Candidates *candidates)
{
    const SourceTable *table = candidates->table;
    const Model *model = candidates->tables->models[table->position];
    for (int i = 0, copies = candidates->rule_count; i < copies; i++) {
        CrossRule rule = candidates->rules[i];
        if (rule.kind != CROSS_LOOKUP || !column_is_amount(&table->columns[rule.column]))
            continue;
        for (rule.factor = 0; rule.factor < table->column_count; rule.factor++)
            if (rule.factor != rule.column && column_is_free(model, rule.factor) &&
                column_is_integer(&table->columns[rule.factor]) &&
                candidates->rule_count < MAX_CANDIDATES)
                candidates->rules[candidates->rule_count++] = rule;
    }
}

static void propose_public_dates(Candidates *candidates)
{
    const Links *links = candidates->table->links;
    for (int i = 0; i < links->link_count && links->timeline.tick != TICK_INTEGER; i++) {
        const SourceTable *public = candidates->tables->graph->tables[links->links[i].parent];
        for (int column = 0; links->links[i].kind == LINK_LOOKUP && column < public->column_count;
             column++)
            if (is_calendar(&public->columns[column].type.number) &&
                candidates->date_count < MAX_PUBLIC_DATES)
                candidates->dates[candidates->date_count++] = (PublicDate){i, column};
    }
}

static void mark_candidates(const Candidates *candidates, RealScan *scan)
{
    int own = candidates->table->position, parent = owner_table(candidates->table->links);
    for (int i = 0; i < candidates->rule_count; i++) {
        const CrossRule *rule = &candidates->rules[i];
        scan->marks[rule_is_late(rule) ? parent : own][rule->column] = true;
        if (rule->factor != NONE)
            scan->marks[own][rule->factor] = true;
        if (rule->kind == CROSS_ANCESTOR || rule->kind == CROSS_SUM)
            scan->marks[rule->source][rule->source_column] = true;
    }
    for (int i = 0; i < candidates->anchor_count; i++)
        scan->marks[parent][candidates->anchors[i]] = true;
}

Candidates *open_candidates(const Tables *tables, RealScan *scan, Lookup **lookups)
{
    const SourceTable *table = scan->table;
    const SourceTable *parent = owner_key(table) ? owner_key(table)->parent : NULL;
    Candidates *candidates = ALLOCATE(Candidates, 1);
    *candidates = (Candidates){tables, table, parent, lookups, ALLOCATE(CrossRule, MAX_CANDIDATES)};
    propose_rules(candidates);
    propose_products(candidates);
    bool has_timeline = parent && table->links->timeline.column != NONE;
    for (int column = 0; has_timeline && column < parent->column_count; column++) {
        const Model *model = tables->models[parent->position];
        if (is_calendar(&parent->columns[column].type.number) &&
            candidates->anchor_count < MAX_ANCHORS &&
            (column == parent->links->timeline.column ||
             column_is_modelled(&model->schema.columns[column])))
            candidates->anchors[candidates->anchor_count++] = column;
    }
    if (has_timeline)
        propose_public_dates(candidates);
    candidates->test_count = candidates->rule_count + ANCHOR_TESTS * candidates->anchor_count +
                             2 * candidates->date_count + has_timeline;
    if (candidates->test_count == 0)
        return NULL;
    mark_candidates(candidates, scan);
    candidates->tallies = ALLOCATE(Tally, candidates->test_count);
    candidates->sums = unit_sums_open(2 * candidates->test_count);
    candidates->runs = ALLOCATE(Run, candidates->rule_count);
    candidates->parent_scalars = ALLOCATE(double, parent ? parent->column_count : 0);
    return candidates;
}

static void count_test(Candidates *candidates, int test, bool holds)
{
    candidates->tallies[test].holds += holds;
    candidates->tallies[test].fails += !holds;
}

static int anchor_test(const Candidates *candidates, int anchor, int test)
{
    return candidates->rule_count + ANCHOR_TESTS * anchor + test;
}

static int date_test(const Candidates *candidates, int date, int test)
{
    return anchor_test(candidates, candidates->anchor_count, 2 * date + test);
}

static void test_public_dates(Candidates *candidates, const Record *record)
{
    for (int i = 0; i < candidates->date_count; i++) {
        PublicDate date = candidates->dates[i];
        CrossRule copy = {CROSS_LOOKUP, .source = date.link, .source_column = date.column};
        double after = floor(record->scalars[candidates->table->links->timeline.column]) -
                       floor(source_scalar(&copy, record, candidates->lookups));
        if (isnan(after))
            continue;
        count_test(candidates, date_test(candidates, i, IS_LOWER), after >= 0);
        count_test(candidates, date_test(candidates, i, IS_UPPER), after <= 0);
    }
}

/* Two zeros prove nothing, and neither does a NULL. */
static void test_equality(Candidates *candidates, int test, double a, double b, double tolerance)
{
    if (!isnan(a) && !isnan(b) && (a != 0 || b != 0))
        count_test(candidates, test, fabs(a - b) <= tolerance);
}

static void end_run(Candidates *candidates, int index)
{
    const CrossRule *rule = &candidates->rules[index];
    Run run = candidates->runs[index];
    candidates->runs[index] = (Run){0};
    if (run.count == 0)
        return;
    if (rule_is_late(rule)) {
        const NumberFormat *format = &candidates->parent->columns[rule->column].type.number;
        double total = rule->kind == CROSS_SUM ? run.sum : run.count;
        test_equality(candidates, index, candidates->parent_scalars[rule->column], total,
                      rounding_error(format, total));
    } else if (run.count > 1 || run.sum != 1) {
        count_test(candidates, index,
                   run.greatest == run.count && run.sum == run.count * (run.count + 1) / 2);
    }
}

static void test_anchors(Candidates *candidates)
{
    double first = floor(candidates->siblings.first), last = floor(candidates->siblings.last);
    double times[MAX_ANCHORS], greatest_lower = -INFINITY, least_upper = INFINITY;
    for (int i = 0; i < candidates->anchor_count; i++) {
        times[i] = floor(anchor_time(candidates->table->links->timeline.tick,
                                     candidates->parent_scalars[candidates->anchors[i]]));
        greatest_lower = times[i] <= first ? fmax(greatest_lower, times[i]) : greatest_lower;
        least_upper = times[i] >= last ? fmin(least_upper, times[i]) : least_upper;
    }
    for (int i = 0; i < candidates->anchor_count && !isnan(first); i++) {
        if (isnan(times[i]))
            continue;
        count_test(candidates, anchor_test(candidates, i, IS_LOWER), times[i] <= first);
        count_test(candidates, anchor_test(candidates, i, IS_UPPER), times[i] >= last);
        count_test(candidates, anchor_test(candidates, i, IS_GREATEST_LOWER),
                   times[i] == greatest_lower);
        count_test(candidates, anchor_test(candidates, i, IS_LEAST_UPPER), times[i] == least_upper);
    }
}

static void end_siblings(Candidates *candidates)
{
    for (int i = 0; i < candidates->rule_count; i++)
        end_run(candidates, i);
    if (candidates->siblings.count > 0)
        test_anchors(candidates);
    candidates->siblings = (Siblings){0, NAN, NAN};
}

/* Each test gets one vote from the unit, split between holding and failing. */
static void end_unit(Candidates *candidates)
{
    for (int test = 0; test < candidates->test_count; test++) {
        Tally tally = candidates->tallies[test];
        candidates->tallies[test] = (Tally){0};
        unit_sums_add(candidates->sums, 2 * test, tally.holds / fmax(tally.holds + tally.fails, 1));
        unit_sums_add(candidates->sums, 2 * test + 1,
                      tally.fails / fmax(tally.holds + tally.fails, 1));
    }
    unit_sums_end_unit(candidates->sums);
}

/* Returns whether the row is later than the one before. */
static bool test_time(Candidates *candidates, const Record *record)
{
    int column = candidates->table->links->timeline.column;
    if (column == NONE)
        return false;
    double time = record->scalars[column];
    Siblings *siblings = &candidates->siblings;
    *siblings =
        (Siblings){siblings->count + 1, fmin(siblings->first, time), fmax(siblings->last, time)};
    if (!record->previous || time == record->previous->scalars[column])
        return false;
    count_test(candidates, candidates->test_count - 1,
               time - record->previous->scalars[column] == 1);
    return true;
}

void test_candidates(Candidates *candidates, const RealRow *row)
{
    const Record *record = row->record;
    if (row->starts_siblings)
        end_siblings(candidates);
    if (row->starts_unit)
        end_unit(candidates);
    if (row->starts_siblings && record->parent)
        memcpy(candidates->parent_scalars, record->parent->scalars,
               candidates->parent->column_count * sizeof(double));
    bool is_later = record->parent && test_time(candidates, record);
    test_public_dates(candidates, record);

    for (int i = 0; i < candidates->rule_count; i++) {
        const CrossRule *rule = &candidates->rules[i];
        if (rule->kind <= CROSS_LOOKUP) {
            double own = record->scalars[rule->column];
            double copied = copied_scalar(candidates->table, rule, record, candidates->lookups);
            if (rule->kind == CROSS_PREVIOUS && record->previous && isnan(own) != isnan(copied))
                count_test(candidates, i, false);
            test_equality(candidates, i, own, copied, 0);
            continue;
        }
        if (rule->kind == CROSS_POSITION_IN_TIME && is_later)
            end_run(candidates, i);
        int column = rule_is_late(rule) ? rule->source_column : rule->column;
        double value =
            column == NONE || isnan(record->scalars[column]) ? 0 : record->scalars[column];
        Run *run = &candidates->runs[i];
        if (record->parent)
            *run = (Run){run->count + 1, run->sum + value, fmax(run->greatest, value)};
    }
}

static bool holds_for(const Candidates *candidates, int test, double share)
{
    Tally tally = candidates->tallies[test];
    double fails = fmax(tally.fails - EXCUSED_DEVIATIONS * candidates->deviation, 0);
    return tally.holds > LEAST_DEVIATIONS * candidates->deviation &&
           tally.holds >= share * (tally.holds + fails);
}

/* A rule that would make a row's value certain needs more evidence than one that is drawn. */
static bool holds_always(const Candidates *candidates, int test)
{
    return holds_for(candidates, test, ALL_ROWS) &&
           candidates->tallies[test].holds > 4 * LEAST_DEVIATIONS * candidates->deviation;
}

/* A few values agree often by chance, and the context carries such likeness better than a copy. */
static double share_for_copy(const Candidates *candidates, const CrossRule *rule)
{
    const Model *model = candidates->tables->models[candidates->table->position];
    return model->schema.columns[rule->column].bounds.kind == FEATURE_PUBLIC_LABELS ? ALL_ROWS
                                                                                    : MOST_ROWS;
}

/* Whether a copy from elsewhere fits the same column better. */
static bool is_outdone(const Candidates *candidates, int index)
{
    const CrossRule *rule = &candidates->rules[index];
    for (int i = 0; i < candidates->rule_count; i++) {
        const CrossRule *other = &candidates->rules[i];
        if (other->kind != CROSS_PREVIOUS && other->kind <= CROSS_LOOKUP &&
            other->column == rule->column &&
            candidates->tallies[i].holds > candidates->tallies[index].holds &&
            holds_for(candidates, i, share_for_copy(candidates, other)))
            return true;
    }
    return false;
}

static void adopt_rule(const Candidates *candidates, int index)
{
    CrossRule rule = candidates->rules[index];
    Links *links = (rule_is_late(&rule) ? candidates->parent : candidates->table)->links;
    bool is_copy = rule.kind <= CROSS_LOOKUP;
    if (rule_of_column(links, rule.column) || (is_copy && is_outdone(candidates, index)) ||
        !holds_for(candidates, index,
                   is_copy ? share_for_copy(candidates, &rule) : NEARLY_ALL_ROWS))
        return;
    for (const CrossRule *other = links->rules;
         rule.factor != NONE && other < links->rules + links->rule_count; other++)
        if (other->column == rule.factor || other->factor == rule.column ||
            (other->kind == rule.kind && other->source == rule.source &&
             other->source_column == rule.source_column))
            return;
    if (rule.kind == CROSS_ANCESTOR) {
        const CrossRule *of_source = rule_of_column(
            candidates->tables->graph->tables[rule.source]->links, rule.source_column);
        if (of_source && rule_is_late(of_source))
            return;
    }
    if (is_copy && !holds_always(candidates, index))
        rule.feature = FEATURE_TO_COME;
    rule.is_tentative =
        rule.kind == CROSS_PREVIOUS && !holds_for(candidates, index, NEARLY_ALL_ROWS);
    if (rule.column == links->timeline.column && !rule_is_late(&rule))
        links->timeline.column = NONE;
    add_cross_rule(links, rule);
}

static int choose_anchor(const Candidates *candidates, int bounds, int is_nearest, int taken)
{
    int best = NONE;
    for (int i = 0; i < candidates->anchor_count; i++)
        if (candidates->anchors[i] != taken &&
            holds_for(candidates, anchor_test(candidates, i, bounds), NEARLY_ALL_ROWS) &&
            (best == NONE ||
             candidates->tallies[anchor_test(candidates, i, is_nearest)].holds >
                 candidates->tallies[anchor_test(candidates, best, is_nearest)].holds))
            best = i;
    return best == NONE ? NONE : candidates->anchors[best];
}

void adopt_candidates(Candidates *candidates, Curator *curator, double cost)
{
    end_siblings(candidates);
    end_unit(candidates);
    NoisySums noisy = unit_sums_release(candidates->sums, curator, "rules across tables", cost);
    candidates->deviation = noisy.deviation;
    for (int test = 0; test < candidates->test_count; test++)
        candidates->tallies[test] = (Tally){noisy.values[2 * test], noisy.values[2 * test + 1]};

    for (int i = 0; i < candidates->rule_count; i++)
        adopt_rule(candidates, i);
    Timeline *timeline = &candidates->table->links->timeline;
    if (timeline->column == NONE)
        return;
    for (int i = 0; i < candidates->date_count; i++) {
        Link *link = &candidates->table->links->links[candidates->dates[i].link];
        if (holds_for(candidates, date_test(candidates, i, IS_LOWER), NEARLY_ALL_ROWS))
            link->opens = candidates->dates[i].column;
        if (holds_for(candidates, date_test(candidates, i, IS_UPPER), NEARLY_ALL_ROWS))
            link->closes = candidates->dates[i].column;
    }
    timeline->lower = choose_anchor(candidates, IS_LOWER, IS_GREATEST_LOWER, NONE);
    timeline->upper = choose_anchor(candidates, IS_UPPER, IS_LEAST_UPPER, timeline->lower);
    timeline->lower_has_clock = timeline->tick == TICK_TIMESTAMP && timeline->lower != NONE &&
                                candidates->parent->columns[timeline->lower].type.base != DATEOID;
    timeline->is_regular = holds_for(candidates, candidates->test_count - 1, MOST_ROWS);
    if (timeline->tick == TICK_INTEGER && !timeline->is_regular)
        timeline->column = NONE;
}
