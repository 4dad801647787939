#include "pg/train/cascade/fit.h"

#include "base/blas.h"
#include "base/common.h"
#include "base/parallel.h"
#include "model/conditional.h"
#include "pg/generate/rows.h"
#include "pg/introspect/public_values.h"
#include "pg/train/cascade/contexts.h"
#include "pg/train/cascade/features.h"
#include "pg/train/cascade/survey.h"
#include "pg/transforms/encoder.h"
#include "pg/util/pinned.h"
#include "pg/util/progress.h"
#include "pg/util/settings.h"

#define WEEKDAY_DRAWS 4096
#define SURVEYS_END 0.1
#define FITS_END 0.85

typedef struct TableReader {
    RowEncoder *columns;
    LinkEncoder links;
} TableReader;

/* Children read their parent's dates, which so decide some of the parent's features. */
static RealScan training_scan(const Tables *tables, const SourceTable *table, RowEncoder *encoder)
{
    RealScan scan = real_scan(tables->graph, table);
    scan.inputs = row_encoder_inputs(encoder);
    scan.wants_relatives = true;
    for (int i = 0; i < tables->graph->count; i++) {
        const Links *child = tables->models[i]->links;
        if (owner_table(child) == table->position)
            mark_scalars(child, i, table->position, scan.marks[table->position]);
    }
    return scan;
}

void check_tables_readable(const Tables *tables)
{
    int level = pin_settings();
    for (int i = 0; i < tables->graph->count; i++) {
        const SourceTable *table = tables->graph->tables[i];
        RealScan scan = training_scan(
            tables, table, row_encoder_open(&tables->models[i]->schema, table->relation));
        check_real_rows(&scan);
    }
    unpin_settings(level);
}

void read_public_tables(const Tables *tables)
{
    int level = pin_settings();
    for (int i = 0; i < tables->graph->count; i++) {
        if (tables->graph->tables[i]->role != ROLE_PUBLIC)
            continue;
        read_public_rows(tables->graph->tables[i]);
        tables->models[i]->row_count = tables->models[i]->links->public_row_count;
    }
    unpin_settings(level);
}

static void take_row(void *context, const RealRow *row)
{
    TableReader *reader = context;
    Intake *intake = reader->links.intake;
    if (row->starts_unit)
        intake_start_unit(intake);
    Cell *cells = intake_next_row(intake);
    if (!cells)
        return;
    row_encoder_encode(reader->columns, row->inputs, row->input_nulls, intake, cells);
    encode_links(&reader->links, row, cells);
}

static void read_table(const Tables *tables, const SourceTable *table, Curator *curator)
{
    const Model *model = tables->models[table->position];
    TableReader reader = {row_encoder_open(&model->schema, table->relation),
                          {tables, model, open_lookups(tables, table),
                           intake_open(curator, (size_t)training_memory_kb * 1024)}};
    RealScan scan = training_scan(tables, table, reader.columns);
    scan.consume = take_row;
    scan.context = &reader;
    scan_real_rows(&scan);
    intake_close(reader.links.intake);
}

static void learn_weekdays(Model *model)
{
    Links *links = model->links;
    for (int i = 0; i < links->context_count; i++) {
        if (links->contexts[i].kind != CONTEXT_WEEKDAY)
            continue;
        Conditional *conditional = conditional_open(model);
        Random random = {model->salt};
        for (int draw = 0; draw < WEEKDAY_DRAWS; draw++) {
            double day = conditional_draw_one(conditional, &random, links->contexts[i].feature);
            if (day >= 0 && day < WEEKDAYS)
                links->timeline.weekdays[(int)day]++;
        }
    }
}

static void fit_table(const Tables *tables, const SourceTable *table, const Method *method,
                      Budget *budget, double share)
{
    Model *model = tables->models[table->position];
    Links *links = table->links;
    read_public_values(&model->schema, table->relation);
    ContextChoice choice = {1};
    if (table->role == ROLE_OWNED)
        choice = choose_contexts(tables, table, share * budget_remaining(budget));

    uint64 seed;
    strong_random(&seed, sizeof seed);
    Curator *curator =
        curator_open(budget, share, choice.rows_per_unit, model->schema.feature_count);
    read_table(tables, table, curator);
    Model *trained =
        synthesize(method, curator, &model->schema, &table->options->options->settings, seed);
    curator_close(curator);
    trained->tables = model->tables;
    trained->table_count = model->table_count;
    trained->position = model->position;
    trained->name = model->name;
    trained->is_hidden = model->is_hidden;
    trained->links = links;
    *model = *trained;

    if (table->role == ROLE_OWNED) {
        double persons = (double)tables->models[tables->graph->unit->position]->row_count;
        model->row_count = llround(choice.expected_rows + links->orphan_rate);
        links->orphan_rate = fmin(links->orphan_rate / fmax(persons, 1), MAX_CHILDREN);
        learn_weekdays(model);
    } else {
        fit_row_count(model);
    }
}

/* A table of keys alone needs less than a wide one, but every table's errors reach its children. */
static double table_weight(const Tables *tables, const SourceTable *table)
{
    return table->role == ROLE_PUBLIC ? 0 : 1;
}

static void fit_within(const Tables *tables, const Method *method, Budget *budget)
{
    const Graph *graph = tables->graph;
    int level = pin_settings();
    double *costs = ALLOCATE(double, graph->count), total = 0;
    for (int i = 0; i < graph->count; i++)
        total += costs[i] = table_weight(tables, graph->tables[i]);
    for (int i = 0; i < graph->count; i++)
        costs[i] *= budget_remaining(budget) / total;

    for (int i = 0; i < graph->count; i++) {
        report_progress("surveying", SURVEYS_END * i / graph->count);
        if (costs[i] > 0)
            costs[i] -= survey_table(tables, graph->tables[i], budget, costs[i]);
    }
    for (int i = 0; i < graph->count; i++)
        describe_table(tables, graph->tables[i]);
    for (int i = 0; i < graph->count; i++) {
        if (costs[i] == 0)
            continue;
        add_link_features(tables, graph->tables[i]);
        double later = 0;
        for (int j = i + 1; j < graph->count; j++)
            later += costs[j];
        double step = (FITS_END - SURVEYS_END) / graph->count;
        narrow_progress(SURVEYS_END + i * step, SURVEYS_END + (i + 1) * step);
        fit_table(tables, graph->tables[i], method, budget, costs[i] / (costs[i] + later));
    }
    narrow_progress(0, 1);
    unpin_settings(level);

    char *mechanisms = budget_mechanisms(budget);
    for (int i = 0; i < graph->count; i++) {
        Model *model = tables->models[i];
        model->method = pstrdup(method->name);
        model->epsilon = budget_guarantee(budget).epsilon;
        model->delta = budget_guarantee(budget).delta;
        model->mechanisms = mechanisms;
    }
}

/* Neither the noise key nor a thread outlives it, even on error. */
void fit_tables(const Tables *tables, const Method *method, Guarantee guarantee)
{
    Budget *budget = budget_open(guarantee);
    PG_TRY();
    {
        parallel_set_threads(count_threads());
        blas_load();
        fit_within(tables, method, budget);
    }
    PG_FINALLY();
    {
        parallel_set_threads(1);
        budget_close(budget);
    }
    PG_END_TRY();
}
