#include "pg/train/fit_tables.h"

#include "base/blas.h"
#include "base/common.h"
#include "base/parallel.h"
#include "marginals/resolutions.h"
#include "model/tails.h"
#include "pg/generate/rows.h"
#include "pg/introspect/public_values.h"
#include "pg/train/cascade/calibrate.h"
#include "pg/train/cascade/contexts.h"
#include "pg/train/cascade/features.h"
#include "pg/train/cascade/survey.h"
#include "pg/train/prior_rows.h"
#include "pg/train/structure.h"
#include "pg/transforms/encoder.h"
#include "pg/util/pinned.h"
#include "pg/util/progress.h"
#include "pg/util/settings.h"

#define MAX_CHANCE_AGREEMENT 0.1
#define TIMELINE_FEATURES 3
/* Rows that share their person's weight with many stand against more noise. */
#define GRANDCHILD_WEIGHT 1.5
/* The rows, in deviations of a table's whole budget, from which their other columns can be learnt.
 */
#define LEARNABLE_DEVIATIONS 80
/* Of a table's budget, if its persons are between so many deviations of the noise that it buys. */
#define CALIBRATION_SHARE 0.12
#define LEAST_CALIBRATION_SIGNAL 120
#define MOST_CALIBRATION_SIGNAL 20000
#define SURVEYS_END 0.1
#define FITS_END 0.85

typedef struct TableReader {
    RowEncoder *columns;
    LinkEncoder links;
    const SourceTable *table;
    uint64 lots_key;
    Random lots;
    /* Of the columns of the row in hand and of the one before; NULL if no feature is an echo. */
    Cell *cells, *previous;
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
        if (table->role != ROLE_PUBLIC && !table->is_hidden)
            check_stated_findings(&tables->models[i]->schema, table->relation,
                                  table->options->options);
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

/* The lots of siblings follow from their parent's key, so no person's rows depend on another's. */
static bool is_read(TableReader *reader, const RealRow *row)
{
    const Link *owner = owner_link(reader->table->links);
    if (owner && row->starts_siblings) {
        hash_scalars(row->record->scalars, owner->columns, owner->width, &reader->lots.state);
        reader->lots.state = scramble(reader->lots.state) ^ reader->lots_key;
    }
    return random_unit(&reader->lots) < reading_rate(reader->table, row->record->siblings.count);
}

/* A row that is not kept may still come before one that is. */
static void encode_for_echoes(TableReader *reader, const RealRow *row)
{
    Cell *spare = reader->previous;
    reader->previous = reader->cells;
    reader->cells = spare;
    for (int i = 0; i < reader->links.model->schema.feature_count; i++)
        reader->cells[i] = CELL_NULL;
    row_encoder_encode(reader->columns, row->inputs, row->input_nulls, reader->links.intake,
                       reader->cells);
}

static void fill_echoes(const TableReader *reader, const RealRow *row, Cell *cells)
{
    const Schema *schema = &reader->links.model->schema;
    for (int i = 0; i < schema->feature_count; i++)
        cells[i] = schema->features[i].is_echo && row->record->previous
                       ? reader->previous[schema->features[i].original]
                       : reader->cells[i];
}

static void take_row(void *context, const RealRow *row)
{
    TableReader *reader = context;
    Intake *intake = reader->links.intake;
    if (row->starts_unit)
        intake_start_unit(intake);
    if (reader->cells)
        encode_for_echoes(reader, row);
    Cell *cells = is_read(reader, row) ? intake_next_row(intake) : NULL;
    if (!cells)
        return;
    if (reader->cells)
        fill_echoes(reader, row, cells);
    else
        row_encoder_encode(reader->columns, row->inputs, row->input_nulls, intake, cells);
    encode_links(&reader->links, row, cells);
}

static void read_table(const Tables *tables, const SourceTable *table, Intake *intake,
                       const List *stored)
{
    const Model *model = tables->models[table->position];
    TableReader reader = {row_encoder_open(&model->schema, table->relation),
                          {tables, model, open_lookups(tables, table), intake},
                          table};
    RealScan scan = training_scan(tables, table, reader.columns);
    const Link *owner = owner_link(table->links);
    for (int field = 0; owner && field < owner->width; field++)
        scan.marks[table->position][owner->columns[field]] = true;
    /* Echoes come last. */
    int width = model->schema.feature_count;
    if (width > 0 && model->schema.features[width - 1].is_echo) {
        reader.cells = ALLOCATE(Cell, width);
        reader.previous = ALLOCATE(Cell, width);
    }
    strong_random(&reader.lots_key, sizeof reader.lots_key);
    scan.stored = stored;
    scan.consume = take_row;
    scan.context = &reader;
    scan_real_rows(&scan);
    intake_close(reader.links.intake);
}

/* The prior's tables stand in for all that are private, and are read in just the same way. */
static void read_prior_table(const Tables *tables, const SourceTable *table, Curator *curator)
{
    const Graph *graph = tables->graph;
    char **real_sql = ALLOCATE(char *, graph->count);
    for (int i = 0; i < graph->count; i++) {
        SourceTable *other = graph->tables[i];
        real_sql[i] = other->rows_sql;
        if (other->role != ROLE_PUBLIC)
            other->rows_sql = prior_table_sql(other);
    }
    read_table(tables, table, open_prior_intake(curator), tables->prior->stored);
    for (int i = 0; i < graph->count; i++)
        graph->tables[i]->rows_sql = real_sql[i];
}

/* For the searches that look at a table's own columns only. */
typedef struct ColumnReader {
    const Tables *tables;
    const SourceTable *table;
    RowEncoder *encoder;
    Intake *intake;
} ColumnReader;

static void take_columns(void *context, const RealRow *row)
{
    ColumnReader *reader = context;
    if (row->starts_unit)
        intake_start_unit(reader->intake);
    Cell *cells = intake_next_row(reader->intake);
    if (cells)
        row_encoder_encode(reader->encoder, row->inputs, row->input_nulls, reader->intake, cells);
}

static void read_columns(Curator *curator, const Schema *schema, const void *context)
{
    ColumnReader reader = *(const ColumnReader *)context;
    reader.encoder = row_encoder_open(schema, reader.table->relation);
    reader.intake = intake_open(curator, (size_t)training_memory_kb * 1024);
    scan_real_rows(&(RealScan){reader.tables->graph, reader.table,
                               .inputs = row_encoder_inputs(reader.encoder),
                               .consume = take_columns, .context = &reader});
    intake_close(reader.intake);
}

/* Finds what the columns hold, and the rules within a row, as for a table that is trained alone. */
static void complete_schema(const Tables *tables, SourceTable *table, Budget *budget, double share)
{
    Schema *schema = &tables->models[table->position]->schema;
    ColumnReader reader = {tables, table};
    Probing probing = {budget, share, table->relation, read_columns, &reader};
    Options options = *table->options->options;
    options.max_rows_per_unit = 1;
    const Options *probed = table->is_hidden ? &options : probe_source(probing, schema, &options);
    if (probed != &options) {
        TableOptions *changed = duplicate(table->options, 1, sizeof *changed);
        changed->options = duplicate(probed, 1, sizeof *probed);
        table->options = changed;
        describe_table(tables, table);
    }
    read_public_values(schema, table->relation);
    if (table->is_hidden)
        return;
    options = options_by_column(table);
    options.max_rows_per_unit = 1;
    find_structure(probing, schema, &options);
}

/* The chance that two rows have the same value, of those values that have a mode to themselves. */
static double agreement(const Domain *domain)
{
    const float *shares = mode_shares(domain);
    double chance = 0;
    for (int mode = 0; mode < domain->mode_count; mode++) {
        const Bin *bin = domain->modes[mode].bins;
        if (domain->modes[mode].bin_count == 1 && bin->kind != BIN_RARE && !(bin->low < bin->high))
            chance += shares[mode] * shares[mode];
    }
    return chance;
}

/* Where a few values hold most rows, siblings agree by chance, and a context says more than a copy.
 */
static void drop_chance_repeats(Model *model)
{
    Links *links = model->links;
    int kept = 0;
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++) {
        const Column *column = &model->schema.columns[rule->column];
        int feature = column_is_plain(column) ? column_feature(column) : NONE;
        if (!rule->is_tentative ||
            (feature != NONE && agreement(&model->domains[feature]) < MAX_CHANCE_AGREEMENT))
            links->rules[kept++] = *rule;
    }
    links->rule_count = kept;
}

static void fit_table(const Tables *tables, const SourceTable *table, const Method *method,
                      Budget *budget, double share)
{
    Model *model = tables->models[table->position];
    Links *links = table->links;
    Settings settings = table->options->options->settings;
    settings.first_context = model->schema.feature_count;
    ContextChoice choice = {1};
    if (table->role == ROLE_OWNED)
        choice = choose_contexts(tables, table, share * budget_remaining(budget));

    /* Where the cap is 1 or far above most persons, there is little to correct. */
    double calibration = CALIBRATION_SHARE * share * budget_remaining(budget);
    double signal = choice.persons * sqrt(calibration);
    if (choice.rows_per_unit == 1 || signal < LEAST_CALIBRATION_SIGNAL ||
        signal > MOST_CALIBRATION_SIGNAL)
        calibration = 0;
    share -= calibration / budget_remaining(budget);

    uint64 seed;
    strong_random(&seed, sizeof seed);
    Curator *curator =
        curator_open(budget, share, choice.rows_per_unit, model->schema.feature_count);
    read_table(tables, table, intake_open(curator, (size_t)training_memory_kb * 1024), NIL);
    if (tables->prior)
        read_prior_table(tables, table, curator);
    double noise = curator_noise(curator, curator_remaining(curator));
    Model *trained = synthesize(method, curator, &model->schema, &settings, seed);
    curator_close(curator);
    trained->tables = model->tables;
    trained->table_count = model->table_count;
    trained->position = model->position;
    trained->name = model->name;
    trained->is_hidden = model->is_hidden;
    trained->links = links;
    *model = *trained;
    for (int i = 0; i < tables->graph->count; i++)
        if (owner_table(tables->models[i]->links) == table->position)
            extend_upper_tail(model, tables->models[i]->links->size_feature,
                              LEARNABLE_DEVIATIONS * noise);

    if (table->role == ROLE_OWNED) {
        double persons = (double)tables->models[tables->graph->unit->position]->row_count;
        model->row_count = llround(choice.expected_rows + links->orphan_rate);
        links->orphan_rate = fmin(links->orphan_rate / fmax(persons, 1), MAX_CHILDREN);
        drop_chance_repeats(model);
        if (calibration > 0)
            calibrate_table(tables, table, budget, fmin(calibration / budget_remaining(budget), 1));
    } else {
        fit_row_count(model);
    }
}

/* Budget grows with what there is to learn: a table's columns, and its children. */
static double table_weight(const Tables *tables, const SourceTable *table)
{
    if (table->role == ROLE_PUBLIC)
        return 0;
    const Links *links = table->links;
    int features = 1 + tables->models[table->position]->schema.feature_count + links->link_count +
                   TIMELINE_FEATURES * (links->timeline.column != NONE);
    for (int i = 0; i < tables->graph->count; i++) {
        const Links *child = tables->models[i]->links;
        if (owner_table(child) == table->position)
            features += child->timeline.column != NONE ? TIMELINE_FEATURES : 1;
    }
    bool is_grandchild = owner_key(table) && owner_key(owner_key(table)->parent);
    return pow(features, 0.75) * (is_grandchild ? GRANDCHILD_WEIGHT : 1);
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
        double later = 0;
        for (int j = i + 1; j < graph->count; j++)
            later += costs[j];
        double step = (FITS_END - SURVEYS_END) / graph->count;
        narrow_progress(SURVEYS_END + i * step, SURVEYS_END + (i + 1) * step);
        complete_schema(tables, graph->tables[i], budget, costs[i] / (costs[i] + later));
        add_link_features(tables, graph->tables[i]);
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
        inherit_guarantee(model, tables->prior);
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
