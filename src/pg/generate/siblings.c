/* Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "pg/generate/siblings.h"

#include "base/common.h"
#include "pg/generate/family_rows.h"

#define PRESENT_DRAWS 16

/* A feature is NULL in the real rows to which it does not apply, which noise blurs. */
static double draw_present_scalar(Conditional *conditional, Random *random, int feature)
{
    for (int attempt = 0; feature != NONE && attempt < PRESENT_DRAWS; attempt++) {
        double value = conditional_draw_one(conditional, random, feature);
        if (!isnan(value))
            return value;
    }
    return 0;
}

static Random children_random(const FamilyRow *parent, int table, int stream)
{
    return (Random){scramble(parent->key + (2 * table + stream + 1) * GOLDEN_RATIO_BITS) ^ 1};
}

Siblings siblings_of(TableMaker *parents, const FamilyRow *parent, const Links *links, int table)
{
    const Timeline *timeline = &links->timeline;
    double count = drawn_scalar(&parent->draws[links->size_feature]);
    count = count >= 1 ? floor(fmin(count, MAX_CHILDREN)) : 0;
    if (timeline->column == NONE || count == 0)
        return (Siblings){count, NAN, NAN};

    Random random = children_random(parent, table, 0);
    double start = drawn_or(parent, timeline->start_feature, 0);
    double span = count < 2 ? 0 : drawn_or(parent, timeline->span_feature, 0);
    if (isnan(start) || isnan(span)) {
        conditional_clear(parents->conditional);
        conditional_give(parents->conditional, links->size_feature, count);
    }
    if (isnan(start))
        start = draw_present_scalar(parents->conditional, &random, timeline->start_feature);
    if (isnan(span))
        span = draw_present_scalar(parents->conditional, &random, timeline->span_feature);
    return decode_siblings(timeline, timeline_window(timeline, parent->record.scalars), count,
                           start, span, &random);
}

static void give_shared_contexts(TableMaker *table, const Record *place)
{
    const Links *links = table->links;
    conditional_clear(table->conditional);
    for (const Context *context = links->contexts; context < links->contexts + links->context_count;
         context++)
        if (context->kind < CONTEXT_TIME)
            conditional_give(table->conditional, context->feature,
                             context_value(links, context, place));
    conditional_mark(table->conditional);
}

/* A time drawn from the model as it stands, to within a code of its context. NaN for NULL. */
static double draw_time(TableMaker *table, Random *random)
{
    const Links *links = table->links;
    for (const Context *context = links->contexts; context < links->contexts + links->context_count;
         context++) {
        if (context->kind != CONTEXT_TIME)
            continue;
        const Coding *coding = &context->coding;
        double drawn = conditional_draw_one(table->conditional, random, context->feature);
        if (isnan(drawn) && table->model->schema.columns[links->timeline.column].bounds.nullable)
            return NAN;
        int code = drawn > 0 ? (int)fmin(drawn, coding->count) : 0;
        double first = code > 0 ? coding->values[code - 1] + 1 : links->timeline.begin;
        double last = code < coding->count ? coding->values[code] : links->timeline.end;
        return floor(first + random_unit(random) * (last - first + 1));
    }
    return NAN;
}

static double draw_gap(TableMaker *table, Random *random)
{
    const Timeline *timeline = &table->links->timeline;
    return decode_gap(
        timeline, draw_present_scalar(table->conditional, random, timeline->gap_feature), random);
}

/*
 * Stretching would spoil regular gaps, so here they stand as drawn. Siblings that last as long as
 * their parent are as many as it takes, within reason. Others start earlier if they would end too
 * late.
 */
static double *draw_regular_gaps(TableMaker *table, Window window, Siblings *siblings,
                                 Random *random)
{
    bool ends_with_parent = table->links->timeline.upper != NONE && siblings->last >= window.limit;
    double span = siblings->last - floor(siblings->first), sum = 0;
    int most =
            (int)fmin(ends_with_parent ? 1.5 * siblings->count + 1 : siblings->count, MAX_CHILDREN),
        count = 0;
    double *gaps = ALLOCATE(double, most);
    double room = ends_with_parent ? span : window.limit - floor(window.origin);
    for (; count + 1 < most && (span > 0 || count + 1 < siblings->count); count++) {
        gaps[count] = draw_gap(table, random);
        if (sum == room && gaps[count] > 0)
            break;
        sum += gaps[count] = fmin(gaps[count], room - sum);
    }
    if (ends_with_parent)
        sum = span;
    double first = fmax(fmin(siblings->first, window.limit - ceil(sum)), window.origin);
    *siblings = (Siblings){count + 1, first, floor(first) + sum};
    return gaps;
}

/* May change the number of siblings. Those without a time come last, as they do in training. */
static Moment *plan_times(TableMaker *table, Window window, Siblings *siblings, Random *random)
{
    const Timeline *timeline = &table->links->timeline;
    int untimed = 0;
    for (int i = 0;
         table->model->schema.columns[timeline->column].bounds.nullable && i < (int)siblings->count;
         i++)
        untimed += isnan(draw_time(table, random));
    siblings->count -= untimed;

    double *gaps = NULL;
    if (timeline->is_regular && timeline->gap_feature != NONE && siblings->count > 0) {
        gaps = draw_regular_gaps(table, window, siblings, random);
    } else {
        gaps = ALLOCATE(double, (int)siblings->count);
        for (int i = 0; i + 1 < (int)siblings->count; i++)
            gaps[i] = draw_gap(table, random);
    }
    int timed = (int)siblings->count;
    Moment *moments = ALLOCATE(Moment, timed + untimed);
    if (timed > 0)
        plan_moments(timeline, window, *siblings, gaps, timed, random, moments);
    for (int i = timed; i < timed + untimed; i++)
        moments[i] = (Moment){NAN, NAN};
    siblings->count += untimed;
    return moments;
}

/* The ratios by which the siblings share their parent's total, as sums from each one on. */
static double *plan_parts(TableMaker *table, int count, Random *random)
{
    double *from = ALLOCATE(double, count + 1);
    for (int i = count - 1; i >= 0; i--)
        from[i] = from[i + 1] +
                  (count < 2 ? 1
                             : decode_ratio(draw_present_scalar(table->conditional, random,
                                                                table->links->split.feature),
                                            random));
    return from;
}

/* Later rows make up for what earlier ones missed, within reason. */
static double next_part(const double *from, int index, double total, double made)
{
    double planned = total * (from[index] - from[index + 1]) / from[0];
    double correction = (total - made) / (total * from[index] / from[0]);
    return planned * (correction > 0.5 ? fmin(correction, 2) : 0.5);
}

void add_children(TableMaker *table, const FamilyRow *parent)
{
    const Timeline *timeline = &table->links->timeline;
    int position = table->model->position;
    Record place = {position, .parent = &parent->record,
                    .siblings =
                        siblings_of(table->link_makers->parent, parent, table->links, position)};
    if (place.siblings.count == 0)
        return;
    give_shared_contexts(table, &place);
    Random random = children_random(parent, position, 1);
    Due due = {.part = NAN};
    const Moment *moments = NULL;
    if (timeline->column != NONE) {
        Window window = timeline_window(timeline, parent->record.scalars);
        moments = plan_times(table, window, &place.siblings, &random);
        if (timeline->is_regular)
            give_shared_contexts(table, &place);
        due.earliest = window.origin;
    }
    const Split *split = &table->links->split;
    const double *parts =
        split->feature == NONE ? NULL : plan_parts(table, (int)place.siblings.count, &random);
    double made = 0;
    for (int i = 0; i < (int)place.siblings.count; i++) {
        if (parts)
            due.part = next_part(parts, i, parent->record.scalars[split->total], made);
        if (moments)
            due.moment = moments[i];
        const FamilyRow *row = add_family_row(table, place, random_bits(&random), due);
        if (!row)
            continue;
        place.previous = &row->record;
        if (parts && !isnan(row->record.scalars[split->part]))
            made += row->record.scalars[split->part];
        if (moments)
            due.earliest = fmax(due.earliest, row->record.scalars[timeline->column]);
    }
}

void add_orphans(TableMaker *table, int64 person)
{
    double rate = table->links->orphan_rate;
    int count = (int)(floor((double)(person + 1) * rate) - floor((double)person * rate));
    Record place = {table->model->position, .siblings = {0, NAN, NAN}};
    Random random = {scramble(table->seed + person)};
    for (int i = 0; i < count; i++) {
        give_shared_contexts(table, &place);
        double day = draw_time(table, &random);
        add_family_row(table, place, random_bits(&random), (Due){{day, NAN}, day, NAN});
    }
}
