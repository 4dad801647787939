#include "pg/train/cascade/contexts.h"

#include "utils/memutils.h"

#include "base/common.h"
#include "pg/generate/cascade.h"
#include "pg/train/cascade/features.h"
#include "pg/types/scalars.h"

#define SAMPLED_PARENTS 30000
#define MAX_ROWS_PER_UNIT 1000

#define ANCESTOR_CONTEXTS 8
#define PREVIOUS_CONTEXTS 4
#define NUMBER_CODES 12
#define LABEL_CODES 8
#define SIBLING_CODES 8
#define TIME_CODES 12
#define LEAST_INFORMATION 0.05

/*
 * A higher cap lets the persons with many rows count for more, and leaves the others less weight
 * against the noise. It rises until they keep this share of their weight, or this many deviations.
 */
#define KEPT_WEIGHT 0.55
#define AMPLE_DEVIATIONS 20000

/* Synthetic parents, and the scalar that each candidate would have among their children. */
typedef struct Sample {
    Context *candidates;
    int candidate_count;
    int size;
    double *scalars;     /* [parent][candidate] */
    double *children;    /* by parent */
    double *kept;        /* by parent: those of them that training reads */
    double *person_rows; /* by parent: those of its whole person */
    double share;        /* of all persons */
} Sample;

double reading_rate(const SourceTable *table, double siblings)
{
    if (!owner_key(table) || !owner_key(owner_key(table)->parent))
        return 1;
    /* Where a total is split, each row is drawn given its part, and owes less to the count. */
    return pow(fmax(siblings, 1), table->links->split.feature == NONE ? -0.5 : -0.8);
}

static void propose(Sample *sample, ContextKind kind, int table, int column, bool is_labels,
                    int codes)
{
    sample->candidates[sample->candidate_count++] =
        (Context){kind, table, column, {is_labels, codes}, .feature = NONE};
}

static bool is_lookup_key(const Links *links, int column)
{
    for (const Link *link = links->links; link < links->links + links->link_count; link++)
        if (link->kind == LINK_LOOKUP && columns_include(link->columns, link->width, column))
            return column != links->timeline.column;
    return false;
}

static void propose_columns(Sample *sample, const Model *model, const SourceTable *ancestor,
                            int child)
{
    const Links *links = ancestor->links;
    for (int column = 0; column < ancestor->column_count; column++) {
        const CrossRule *rule = rule_of_column(links, column);
        bool is_labels =
            is_lookup_key(links, column) || !is_number(&ancestor->columns[column].type.number);
        if (rule && rule_is_late(rule) && rule->source == child) {
            if (rule->kind == CROSS_SUM && column != model->tables[child]->links->split.total)
                propose(sample, CONTEXT_AVERAGE, NONE, column, false, NUMBER_CODES);
        } else if (column_is_modelled(&model->schema.columns[column]) ||
                   column == links->timeline.column || is_lookup_key(links, column)) {
            propose(sample, CONTEXT_ANCESTOR, ancestor->position, column, is_labels,
                    is_labels ? LABEL_CODES : NUMBER_CODES);
        }
    }
}

/* The nearest relatives come first. */
static void propose_contexts(Sample *sample, const Tables *tables, const SourceTable *table)
{
    int most = 1;
    for (int i = 0; i < tables->graph->count; i++)
        most += 1 + tables->graph->tables[i]->column_count;
    sample->candidates = ALLOCATE(Context, most);
    for (const SourceTable *below = table; owner_key(below); below = owner_key(below)->parent)
        propose(sample, CONTEXT_SIBLINGS, below->position, NONE, false, SIBLING_CODES);
    if (table->links->timeline.column != NONE)
        propose(sample, CONTEXT_PACE, NONE, NONE, false, NUMBER_CODES);
    for (const SourceTable *below = table; owner_key(below); below = owner_key(below)->parent) {
        const SourceTable *ancestor = owner_key(below)->parent;
        propose_columns(sample, tables->models[ancestor->position], ancestor, table->position);
    }
    sample->candidate_count = Min(sample->candidate_count, 2 * MAX_CONTEXTS);
}

static void add_up_person(Sample *sample, int first)
{
    double rows = 0;
    for (int i = first; i < sample->size; i++)
        rows += sample->kept[i];
    for (int i = first; i < sample->size; i++)
        sample->person_rows[i] = rows;
}

static void sample_parents(Sample *sample, const Tables *tables, const SourceTable *table)
{
    sample->scalars = ALLOCATE(double, (size_t)SAMPLED_PARENTS * sample->candidate_count);
    sample->children = ALLOCATE(double, SAMPLED_PARENTS);
    sample->kept = ALLOCATE(double, SAMPLED_PARENTS);
    sample->person_rows = ALLOCATE(double, SAMPLED_PARENTS);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth parents", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    /* The cascade works out the scalars that contexts name. */
    table->links->contexts = sample->candidates;
    table->links->context_count = sample->candidate_count;
    Cascade *cascade = cascade_open(tables->models[owner_table(table->links)], InvalidOid, 0, 1);
    int64 person = 0;
    int first = 0;
    for (const FamilyRow *parent;
         sample->size < SAMPLED_PARENTS && (parent = cascade_next(cascade));) {
        if (cascade_person(cascade) != person) {
            add_up_person(sample, first);
            first = sample->size;
            person = cascade_person(cascade);
        }
        Record child = {table->position, .parent = &parent->record,
                        .siblings = cascade_children(cascade, parent, table->position)};
        for (int i = 0; i < sample->candidate_count; i++)
            sample->scalars[sample->size * sample->candidate_count + i] =
                context_scalar(table->links, &sample->candidates[i], &child);
        sample->kept[sample->size] =
            child.siblings.count * reading_rate(table, child.siblings.count);
        sample->children[sample->size++] = child.siblings.count;
    }
    add_up_person(sample, first);
    sample->share = sample->size < SAMPLED_PARENTS ? 1 : cascade_progress(cascade);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

/* The rows of all persons, when each has at most `cap`. */
static double capped_rows(const Sample *sample, double cap)
{
    double rows = 0;
    for (int i = 0; i < sample->size; i++)
        rows += sample->kept[i] * fmin(1, cap / fmax(sample->person_rows[i], 1));
    return rows / sample->share;
}

static int choose_cap(const Sample *sample, double cost)
{
    double all_rows = capped_rows(sample, INFINITY);
    double least = fmin(KEPT_WEIGHT * capped_rows(sample, 1), AMPLE_DEVIATIONS / sqrt(cost));
    int cap = 1;
    for (int next = 2; next <= MAX_ROWS_PER_UNIT; next += 1 + next / 4) {
        if (capped_rows(sample, cap) >= 0.95 * all_rows || capped_rows(sample, next) / next < least)
            break;
        cap = next;
    }
    return cap;
}

static void add_context(Model *model, Context context, Feature feature)
{
    feature.is_given = true;
    context.feature = add_linked_feature(model, feature);
    model->links->contexts[model->links->context_count++] = context;
}

static void add_sampled_contexts(Model *model, const Sample *sample, int cap)
{
    Weighted *values = ALLOCATE(Weighted, sample->size);
    int ancestors = 0;
    for (int i = 0; i < sample->candidate_count && ancestors < ANCESTOR_CONTEXTS &&
                    model->links->context_count < MAX_CONTEXTS / 2;
         i++) {
        Context context = sample->candidates[i];
        /* Between the weight that the rows have in training, and that which they have in a query.
         */
        for (int parent = 0; parent < sample->size; parent++)
            values[parent] = (Weighted){sample->scalars[parent * sample->candidate_count + i],
                                        sqrt(sample->children[parent] * sample->kept[parent] *
                                             fmin(1, cap / fmax(sample->person_rows[parent], 1)))};
        double information;
        context.coding = choose_coding(values, sample->size, context.coding.is_labels,
                                       context.coding.count, &information);
        /* The count of siblings also tells the rows without an owner from the others. */
        if (information < LEAST_INFORMATION && !(i == 0 && model->links->orphan_rate > 0))
            continue;
        add_context(model, context, coded_feature(&context.coding));
        ancestors += context.kind == CONTEXT_ANCESTOR;
    }
    deallocate(values);
}

static Coding even_coding(bool is_labels, int count, double first, double step)
{
    Coding coding = {is_labels, count, ALLOCATE(double, count)};
    for (int i = 0; i < count; i++)
        coding.values[i] = floor(first + i * step);
    return coding;
}

static void add_time_contexts(Model *model, const Timeline *timeline)
{
    if (timeline->column == NONE)
        return;
    double ticks = timeline->end - timeline->begin + 1, codes = fmin(TIME_CODES, ticks);
    Context time = {
        CONTEXT_TIME, NONE, NONE,
        even_coding(false, (int)codes - 1, timeline->begin + ticks / codes - 1, ticks / codes)};
    add_context(model, time, coded_feature(&time.coding));
    Context weekday = {CONTEXT_WEEKDAY, NONE, NONE, even_coding(true, WEEKDAYS - 1, 0, 1)};
    if (timeline->tick != TICK_INTEGER)
        add_context(model, weekday, coded_feature(&weekday.coding));
}

/* Nothing is known of the table's own values yet, so this feature learns its own domain. */
static void add_part_context(Model *model, const SourceTable *table, int column)
{
    Context context = {CONTEXT_PART, NONE, column,
                       .scale = steps_per_scalar(&table->columns[column].type.number)};
    Feature feature = model->schema.columns[column].bounds;
    add_context(model, context,
                feature.kind == FEATURE_NUMBER ? feature : (Feature){FEATURE_PRIVATE_LABELS});
}

static void add_previous_contexts(Model *model, const SourceTable *table)
{
    for (int index = 0, count = 0; index < table->column_count && count < PREVIOUS_CONTEXTS;
         index++) {
        const Column *column = &model->schema.columns[index];
        const CrossRule *rule = rule_of_column(table->links, index);
        bool is_drawn =
            !rule || rule_is_late(rule) || (rule->kind == CROSS_PREVIOUS && rule->feature != NONE);
        if (!column_is_modelled(column) || column->feature_count == 0 || !is_drawn ||
            is_calendar(&table->columns[index].type.number) ||
            (table->links->split.feature != NONE && index == table->links->split.part))
            continue;
        Feature echo = model->schema.features[column->features[0]];
        echo.nullable = echo.is_echo = true;
        echo.original = column->features[0];
        add_context(model, (Context){CONTEXT_PREVIOUS, NONE, index}, echo);
        count++;
    }
}

ContextChoice choose_contexts(const Tables *tables, const SourceTable *table, double cost)
{
    Model *model = tables->models[table->position];
    Links *links = table->links;
    Sample sample = {0};
    propose_contexts(&sample, tables, table);
    sample_parents(&sample, tables, table);
    ContextChoice choice = {choose_cap(&sample, cost), capped_rows(&sample, 1)};
    for (int i = 0; i < sample.size; i++)
        choice.expected_rows += sample.children[i] / sample.share;

    links->contexts = ALLOCATE(Context, MAX_CONTEXTS);
    links->context_count = 0;
    add_sampled_contexts(model, &sample, choice.rows_per_unit);
    add_time_contexts(model, &links->timeline);
    if (links->split.feature != NONE)
        add_part_context(model, table, links->split.part);
    if (tables->models[owner_table(links)]->schema.features[links->size_feature].max > 1)
        add_previous_contexts(model, table);
    deallocate(sample.scalars);
    return choice;
}
