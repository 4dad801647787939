#include "pg/train/cascade/calibrate.h"

#include "utils/memutils.h"

#include "base/common.h"
#include "domain/noisy.h"
#include "model/corrections.h"
#include "pg/generate/cascade.h"
#include "pg/train/cascade/real_rows.h"
#include "pg/types/scalars.h"
#include "privacy/histograms.h"
#include "privacy/unit_sums.h"

#define SAMPLED_ROWS 80000
#define MAX_SAMPLED_CELLS 4000000
#define MAX_GAUGES 24
#define GAUGE_CODES 10
/* The codes, and NULL. */
#define GAUGE_CELLS (GAUGE_CODES + 1)
/* Persons are clipped until the noise on a cell is this share of the rows that are left. */
#define TOLERATED_NOISE 0.007
#define CORRECTIONS 3
#define SWEEPS 4
/* A row that is drawn given the one before passes a correction on, which doubles it at most. */
#define DAMPING 0.8
#define USUAL_COUNT_ERROR 0.02
#define MAX_RATIO 3.0

/* What is compared: a column, or the number of children in a table. */
typedef struct Gauge {
    int column, child; /* one or both are NONE */
    Coding coding;
    double targets[GAUGE_CELLS]; /* shares */
} Gauge;

typedef struct Calibration {
    Model *model;
    const SourceTable *table;
    Gauge gauges[MAX_GAUGES];
    int gauge_count;
    double clip; /* of the length of a person's counts */
    UnitSums *sums;
    NoisyCount rows; /* the real ones, clipped */

    /* Made rows. Contexts are left out of their modes. */
    int size, capacity, feature_count;
    double share;    /* of all persons */
    double *scalars; /* [row][gauge] */
    uint8_t *cells;  /* likewise */
    uint8_t *modes;  /* [row][feature] */
    bool *starts_unit;
    double *lengths, *weights; /* by row: the length of its person's counts, and its own weight */
} Calibration;

static void list_gauges(Calibration *calibration, const Tables *tables)
{
    const Model *model = calibration->model;
    for (int i = 0; i < tables->graph->count && calibration->gauge_count < MAX_GAUGES; i++)
        if (owner_table(tables->models[i]->links) == model->position)
            calibration->gauges[calibration->gauge_count++] = (Gauge){NONE, i};
    for (int i = 0; i < model->schema.column_count && calibration->gauge_count < MAX_GAUGES; i++)
        if (column_is_modelled(&model->schema.columns[i]))
            calibration->gauges[calibration->gauge_count++] = (Gauge){i, NONE};
    /* With nothing else, the rows are still worth counting. */
    if (calibration->gauge_count == 0)
        calibration->gauges[calibration->gauge_count++] = (Gauge){NONE, NONE};
}

static uint8_t mode_of_draw(const Domain *domain, const Draw *draw)
{
    int mode = 0;
    for (int bin = draw->bin_index; (bin -= domain->modes[mode].bin_count) >= 0;)
        mode++;
    return (uint8_t)mode;
}

static void keep_row(Calibration *calibration, const FamilyRow *row)
{
    const Model *model = calibration->model;
    size_t at = calibration->size++;
    for (int i = 0; i < calibration->gauge_count; i++) {
        const Gauge *gauge = &calibration->gauges[i];
        calibration->scalars[at * calibration->gauge_count + i] =
            gauge->child != NONE
                ? drawn_scalar(&row->draws[model->tables[gauge->child]->links->size_feature])
            : gauge->column != NONE
                ? scalar_of(&calibration->table->columns[gauge->column].type,
                            row->values[gauge->column], row->nulls[gauge->column])
                : 0;
    }
    for (int feature = 0; feature < calibration->feature_count; feature++)
        calibration->modes[at * calibration->feature_count + feature] =
            mode_of_draw(&model->domains[feature], &row->draws[feature]);
}

static void make_rows(Calibration *calibration)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth made rows", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Cascade *cascade = cascade_open(calibration->model, InvalidOid, 0, 1);
    int64 person = NONE;
    calibration->size = 0;
    for (const FamilyRow *row;
         calibration->size < calibration->capacity && (row = cascade_next(cascade));) {
        calibration->starts_unit[calibration->size] =
            cascade_person(cascade) != person || !row->record.parent;
        person = cascade_person(cascade);
        keep_row(calibration, row);
    }
    calibration->share = cascade_progress(cascade);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

/* An amount is cut by its share of the sum as well as of the rows. */
static void choose_codings(Calibration *calibration)
{
    Weighted *values = ALLOCATE(Weighted, calibration->size);
    for (int i = 0; i < calibration->gauge_count; i++) {
        Gauge *gauge = &calibration->gauges[i];
        const SourceColumn *column =
            gauge->column == NONE ? NULL : &calibration->table->columns[gauge->column];
        double mean = 0, information;
        for (int row = 0; row < calibration->size; row++) {
            values[row] = (Weighted){calibration->scalars[row * calibration->gauge_count + i], 1};
            mean += fmax(fabs(values[row].value), 0) / calibration->size;
        }
        for (int row = 0;
             mean > 0 && (!column || column_is_amount(column)) && row < calibration->size; row++)
            values[row].weight += fmax(fabs(values[row].value), 0) / mean;
        gauge->coding =
            choose_coding(values, calibration->size, column && !is_number(&column->type.number),
                          GAUGE_CODES, &information);
    }
    deallocate(values);
}

static int cell_of(const Gauge *gauge, double scalar)
{
    return isnan(scalar) ? GAUGE_CODES : (int)coding_code(&gauge->coding, scalar);
}

static void code_rows(Calibration *calibration)
{
    int gauges = calibration->gauge_count;
    for (int first = 0, end; first < calibration->size; first = end) {
        double counts[MAX_GAUGES][GAUGE_CELLS] = {0}, squares = 0;
        for (end = first;
             end < calibration->size && (end == first || !calibration->starts_unit[end]); end++) {
            for (int i = 0; i < gauges; i++) {
                int cell = cell_of(&calibration->gauges[i], calibration->scalars[end * gauges + i]);
                calibration->cells[end * gauges + i] = (uint8_t)cell;
                squares += 2 * counts[i][cell]++ + 1;
            }
        }
        for (int row = first; row < end; row++)
            calibration->lengths[row] = sqrt(squares);
    }
}

/* Weighs the made rows as the real ones are weighed, and returns their sum. */
static double clip_rows(Calibration *calibration)
{
    double sum = 0;
    for (int row = 0; row < calibration->size; row++)
        sum += calibration->weights[row] = fmin(1, calibration->clip / calibration->lengths[row]);
    return sum;
}

static void choose_clip(Calibration *calibration, double noise)
{
    calibration->clip = sqrt(calibration->gauge_count);
    for (double rows = clip_rows(calibration); rows < 0.97 * calibration->size;) {
        calibration->clip *= 1.2;
        rows = clip_rows(calibration);
        if (calibration->clip * noise > TOLERATED_NOISE * rows / calibration->share)
            break;
    }
}

/* The weighted shares of the values in a column of a matrix that has a line for each made row. */
static void tally(const Calibration *calibration, const uint8_t *values, int width, double *shares,
                  int size)
{
    double sum = 0;
    memset(shares, 0, size * sizeof *shares);
    for (int row = 0; row < calibration->size; row++) {
        shares[values[(size_t)row * width]] += calibration->weights[row];
        sum += calibration->weights[row];
    }
    for (int i = 0; i < size; i++)
        shares[i] /= sum;
}

static void count_real_row(void *context, const RealRow *row)
{
    Calibration *calibration = context;
    if (row->starts_unit)
        unit_sums_end_unit(calibration->sums);
    for (int i = 0; i < calibration->gauge_count; i++) {
        const Gauge *gauge = &calibration->gauges[i];
        double scalar = gauge->child != NONE    ? row->children[gauge->child].count
                        : gauge->column != NONE ? row->record->scalars[gauge->column]
                                                : 0;
        unit_sums_add(calibration->sums, i * GAUGE_CELLS + cell_of(gauge, scalar),
                      1 / calibration->clip);
    }
}

static NoisySums measure_shares(Calibration *calibration, const Tables *tables, Curator *curator)
{
    RealScan scan = real_scan(tables->graph, calibration->table);
    for (const Gauge *gauge = calibration->gauges;
         gauge < calibration->gauges + calibration->gauge_count; gauge++) {
        if (gauge->column != NONE)
            scan.marks[calibration->table->position][gauge->column] = true;
        scan.wants_relatives |= gauge->child != NONE;
    }
    scan.consume = count_real_row;
    scan.context = calibration;
    calibration->sums = unit_sums_open(calibration->gauge_count * GAUGE_CELLS);
    scan_real_rows(&scan);
    return unit_sums_release(calibration->sums, curator, "shares of rows",
                             curator_remaining(curator));
}

/* A difference is believed as far as noise does not explain it. */
static void set_targets(Calibration *calibration, NoisySums noisy)
{
    int gauges = calibration->gauge_count;
    double made[MAX_GAUGES][GAUGE_CELLS], total = 0, cells = 0;
    clip_rows(calibration);
    for (int i = 0; i < gauges; i++) {
        tally(calibration, calibration->cells + i, gauges, made[i], GAUGE_CELLS);
        for (int cell = 0; cell < GAUGE_CELLS; cell++) {
            total += made[i][cell] > 0 ? noisy.values[i * GAUGE_CELLS + cell] / gauges : 0;
            cells += made[i][cell] > 0;
        }
    }
    calibration->rows = (NoisyCount){total * calibration->clip,
                                     cells * pow(noisy.deviation * calibration->clip / gauges, 2)};
    double variance = pow(noisy.deviation / fmax(total, noisy.deviation), 2);
    for (int i = 0; i < gauges; i++) {
        double errors[GAUGE_CELLS], excess = -2 * variance;
        for (int cell = 0; cell < GAUGE_CELLS; cell++) {
            errors[cell] = noisy.values[i * GAUGE_CELLS + cell] / total - made[i][cell];
            excess += made[i][cell] > 0 ? errors[cell] * errors[cell] - variance : 0;
        }
        bool is_off = excess > 0 && total > noisy.deviation;
        for (int cell = 0; cell < GAUGE_CELLS; cell++) {
            double expected = excess * (made[i][cell] + 1.0 / GAUGE_CELLS) / 2;
            calibration->gauges[i].targets[cell] =
                made[i][cell] + (is_off ? errors[cell] * expected / (expected + variance) : 0);
        }
    }
}

/* Iterative proportional fitting of the rows' weights. */
static void rake_rows(Calibration *calibration)
{
    int gauges = calibration->gauge_count;
    for (int step = 0; step < SWEEPS * gauges; step++) {
        const uint8_t *cells = calibration->cells + step % gauges;
        const double *targets = calibration->gauges[step % gauges].targets;
        double ratios[GAUGE_CELLS];
        tally(calibration, cells, gauges, ratios, GAUGE_CELLS);
        for (int cell = 0; cell < GAUGE_CELLS; cell++)
            ratios[cell] = CLAMP(targets[cell] / (ratios[cell] + 1e-12), 1 / MAX_RATIO, MAX_RATIO);
        for (int row = 0; row < calibration->size; row++)
            calibration->weights[row] *= ratios[cells[row * gauges]];
    }
}

/* Changes each mode's share in the model as raking changes it among the made rows. */
static void correct_shares(Calibration *calibration)
{
    int width = calibration->feature_count;
    double **factors = ALLOCATE(double *, calibration->model->schema.feature_count);
    clip_rows(calibration);
    for (int feature = 0; feature < width; feature++) {
        factors[feature] = ALLOCATE(double, MAX_MODES);
        tally(calibration, calibration->modes + feature, width, factors[feature], MAX_MODES);
    }
    rake_rows(calibration);
    for (int feature = 0; feature < width; feature++) {
        double raked[MAX_MODES], row = 1.0 / calibration->size;
        tally(calibration, calibration->modes + feature, width, raked, MAX_MODES);
        for (int mode = 0; mode < MAX_MODES; mode++)
            factors[feature][mode] =
                pow((raked[mode] + row) / (factors[feature][mode] + row), DAMPING);
    }
    scale_shares(calibration->model, factors);
}

/* The clipped rows of all persons, by the made ones. */
static NoisyCount made_rows(Calibration *calibration)
{
    double rows = clip_rows(calibration), share = calibration->share;
    double squares = 0, persons = 0, own = 0;
    for (int row = calibration->size - 1; row >= 0; row--) {
        own += calibration->weights[row];
        if (!calibration->starts_unit[row])
            continue;
        squares += own * own;
        persons++;
        own = 0;
    }
    return (NoisyCount){rows / share,
                        (squares - rows * rows / persons) * (1 - share) / (share * share)};
}

/* The parents get more or fewer children, as far as noise does not explain the difference. */
static void correct_count(Calibration *calibration)
{
    Model *model = calibration->model;
    NoisyCount made = made_rows(calibration), error = noisy_difference(calibration->rows, made);
    double expected = pow(USUAL_COUNT_ERROR * made.count, 2) + error.count * error.count;
    double change = error.count / made.count * expected / (expected + 2 * error.variance);
    scale_mean(model->tables[owner_table(model->links)], model->links->size_feature, 1 + change);
}

static void make_room(Calibration *calibration)
{
    const Links *links = calibration->model->links;
    calibration->feature_count = calibration->model->schema.feature_count - links->context_count;
    size_t rows = calibration->capacity =
        Min(SAMPLED_ROWS, MAX_SAMPLED_CELLS / Max(calibration->feature_count, 1));
    calibration->scalars = ALLOCATE(double, rows * calibration->gauge_count);
    calibration->cells = ALLOCATE(uint8_t, rows * calibration->gauge_count);
    calibration->modes = ALLOCATE(uint8_t, rows * calibration->feature_count);
    calibration->starts_unit = ALLOCATE(bool, rows);
    calibration->lengths = ALLOCATE(double, rows);
    calibration->weights = ALLOCATE(double, rows);
}

void calibrate_table(const Tables *tables, const SourceTable *table, Budget *budget, double share)
{
    Calibration calibration = {tables->models[table->position], table};
    list_gauges(&calibration, tables);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth calibration", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    make_room(&calibration);
    MemoryContextSwitchTo(caller);
    make_rows(&calibration);
    if (calibration.size > 0) {
        choose_codings(&calibration);
        code_rows(&calibration);
        Curator *curator = curator_open(budget, share, 1, 0);
        choose_clip(&calibration, curator_noise(curator, curator_remaining(curator)));
        set_targets(&calibration, measure_shares(&calibration, tables, curator));
        curator_close(curator);
        for (int round = 1; calibration.size > 0; round++) {
            correct_count(&calibration);
            correct_shares(&calibration);
            if (round == CORRECTIONS)
                break;
            make_rows(&calibration);
            code_rows(&calibration);
        }
    }
    MemoryContextDelete(memory);
}
