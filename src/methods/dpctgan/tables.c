#include "methods/dpctgan/tables.h"

#include "base/common.h"
#include "base/parallel.h"
#include "marginals/emptiness.h"
#include "nn/vectors.h"

/*
 * Per row in a cell. Without it the largest cells would drown the gradient of all others, and the
 * mixture cannot fit them to the last row anyway.
 */
#define MISFIT_VARIANCE 0.1
/* The prices on dependence bias a cell most where it is many times off independence. */
#define SURPRISE_WEIGHT 1.0
/* A nat of emptiness_penalty lowers a cell's count by so many deviations of its noise. */
#define EMPTY_PRICE 0.08
/* A mode that would put its point's rows in a cell this surely empty loses so many nats a round. */
#define SURE_EMPTINESS 0.8
#define CLEARING_NATS 6.0F
#define CLEARING_ROUNDS 6
/* Cells are weighed anew when their variance has changed by this share. */
#define VARIANCE_TOLERANCE 0.15
#define ESTIMATES_PER_CANCEL_CHECK 64

/* The probabilities of a feature's bins at one resolution: [bin][point]. */
typedef struct View {
    Matrix values, gradients;
    bool measured;
} View;

typedef struct Table {
    Marginal marginal;          /* with its largest axis last, which also orders the cells below */
    int *places;                /* [cell]: among those of its measurement */
    double variance;            /* by which the next two were set */
    float *precisions, *prices; /* [cell]: of its squared error, and of each row in it */
    Matrix masses;              /* [lane][cell] */
    float *mass_gradients;
} Table;

struct TablesTerm {
    const Mixture *mixture;
    const MarginalLog *log;
    const Resolutions *resolutions;
    View (*views)[MAX_RESOLUTIONS];
    Table *tables; /* one per measurement; that of a single feature has no axes */
    int table_count;
    Matrix scratch[MAX_THREADS]; /* by lane in a step, and by thread in an estimate */
};

TablesTerm *tables_term_new(const Mixture *mixture, const MarginalLog *log,
                            const Resolutions *resolutions)
{
    TablesTerm *term = ALLOCATE(TablesTerm, 1);
    *term =
        (TablesTerm){mixture, log, resolutions, allocate(log->feature_count, sizeof *term->views)};
    for (int feature = 0; feature < log->feature_count; feature++)
        term->views[feature][0] =
            (View){feature_of(mixture, mixture->pass.probabilities, feature),
                   feature_of(mixture, mixture->pass.mode_gradients, feature)};
    return term;
}

static View *axis_view(const TablesTerm *term, const Marginal *marginal, int axis)
{
    Axis own = marginal->axes[axis];
    return &term->views[own.feature][resolution_within(&term->resolutions[own.feature], own.size)];
}

/*
 * The last axis goes through one matrix product, and the others through much slower loops. Sets the
 * old place of each cell.
 */
static Marginal with_largest_axis_last(const Marginal *marginal, int *places)
{
    int last = marginal->axis_count - 1, largest = last, stride = 1;
    for (int axis = last - 1; axis >= 0; axis--)
        if (marginal->axes[axis].size > marginal->axes[largest].size)
            largest = axis;
    Marginal turned = *marginal;
    for (int axis = largest; axis < last; axis++) {
        turned.axes[axis] = marginal->axes[axis + 1];
        stride *= turned.axes[axis].size;
    }
    turned.axes[last] = marginal->axes[largest];
    int size = turned.axes[last].size, lines = marginal_cells(marginal) / size;
    for (int line = 0; line < lines; line++)
        for (int bin = 0, first = line / stride * stride * size + line % stride; bin < size; bin++)
            *places++ = first + bin * stride;
    return turned;
}

/* Makes room for a marginal's views, and for its partial products with their gradients. */
static void prepare(TablesTerm *term, const Marginal *marginal)
{
    int product_rows = 1;
    int scratch_rows = 0;
    for (int axis = 0; axis < marginal->axis_count; axis++) {
        View *view = axis_view(term, marginal, axis);
        if (!view->values.values)
            view->values = per_point_matrix(term->mixture, marginal->axes[axis].size);
        scratch_rows += 2 * product_rows;
        product_rows *= view->values.rows;
    }
    for (int i = 0; i < GREATER(parallel_threads(), term->mixture->lane_count); i++) {
        if (term->scratch[i].rows < scratch_rows) {
            deallocate(term->scratch[i].values);
            term->scratch[i] = matrix_new(scratch_rows, SLICE_POINTS);
        }
    }
}

static Table table_new(TablesTerm *term, const Marginal *marginal)
{
    if (marginal->axis_count == 1)
        return (Table){0};
    int cells = marginal_cells(marginal), *places = ALLOCATE(int, cells);
    Marginal turned = with_largest_axis_last(marginal, places);
    prepare(term, &turned);
    for (int axis = 0; axis < marginal->axis_count; axis++) {
        View *view = axis_view(term, marginal, axis);
        if (!view->gradients.values)
            view->gradients = per_point_matrix(term->mixture, view->values.rows);
        view->measured = true;
    }
    return (Table){turned,
                   places,
                   0,
                   ALLOCATE(float, cells),
                   ALLOCATE(float, cells),
                   matrix_new(term->mixture->lane_count, cells),
                   ALLOCATE(float, cells)};
}

double fitting_variance(double count, double variance)
{
    return variance + MISFIT_VARIANCE * fmax(count, 0);
}

static void weigh_cells(Table *table, const Measurement *measurement, double variance)
{
    double deviation = sqrt(variance);
    table->variance = variance;
    for (int cell = 0; cell < table->masses.columns; cell++) {
        int place = table->places[cell];
        double count = fmax(measurement->counts[place], 0);
        double surprise =
            log((count + 2 * deviation) / (measurement->independent[place] + 2 * deviation));
        table->precisions[cell] = (float)((1 + SURPRISE_WEIGHT * fmin(surprise * surprise, 4)) /
                                          fitting_variance(count, variance));
        table->prices[cell] =
            (float)(EMPTY_PRICE / deviation) * emptiness_penalty(measurement->emptiness[place]);
    }
}

void tables_update(TablesTerm *term, double blur)
{
    const MarginalLog *log = term->log;
    REALLOCATE(term->tables, log->count);
    for (int i = 0; i < log->count; i++) {
        if (i == term->table_count)
            term->tables[term->table_count++] = table_new(term, &log->measurements[i].marginal);
        double variance = fmax(log->measurements[i].variance, blur * blur);
        if (fabs(term->tables[i].variance - variance) > VARIANCE_TOLERANCE * variance)
            weigh_cells(&term->tables[i], &log->measurements[i], variance);
    }
}

static void views_forward(const TablesTerm *term, int slice, bool measured_only)
{
    for (int feature = 0; feature < term->mixture->generator.layout.feature_count; feature++) {
        Matrix modes = slice_of(term->views[feature][0].values, slice);
        for (int level = 1; level < term->resolutions[feature].count; level++) {
            const View *view = &term->views[feature][level];
            if (!view->values.values || (measured_only && !view->measured))
                continue;
            const uint8_t *bin_of_mode = term->resolutions[feature].axes[level].bin_of_mode;
            Matrix bins = slice_of(view->values, slice);
            matrix_clear(bins);
            for (int mode = 0; mode < modes.rows; mode++)
                add_scaled(matrix_row(bins, bin_of_mode[mode]), 1, matrix_row(modes, mode),
                           SLICE_POINTS);
        }
    }
}

/* Passes the views' gradients on to the modes, and clears them for the next step. */
static void views_backward(const TablesTerm *term, int slice)
{
    for (int feature = 0; feature < term->mixture->generator.layout.feature_count; feature++) {
        Matrix modes = slice_of(term->views[feature][0].gradients, slice);
        for (int level = 1; level < term->resolutions[feature].count; level++) {
            if (!term->views[feature][level].measured)
                continue;
            const uint8_t *bin_of_mode = term->resolutions[feature].axes[level].bin_of_mode;
            Matrix bins = slice_of(term->views[feature][level].gradients, slice);
            for (int mode = 0; mode < modes.rows; mode++)
                add_scaled(matrix_row(modes, mode), 1, matrix_row(bins, bin_of_mode[mode]),
                           SLICE_POINTS);
            matrix_clear(bins);
        }
    }
}

/*
 * products[a] is [cell of the first a axes][point]: each point's mass in that cell. Returns the
 * scratch rows that are left.
 */
static Matrix partial_products(const TablesTerm *term, const Marginal *marginal, int slice,
                               Matrix scratch, Matrix *products)
{
    products[0] =
        (Matrix){term->mixture->weights + slice * SLICE_POINTS, 1, SLICE_POINTS, SLICE_POINTS};
    for (int axis = 0; axis < marginal->axis_count - 1; axis++) {
        Matrix bins = slice_of(axis_view(term, marginal, axis)->values, slice);
        int rows = products[axis].rows * bins.rows;
        products[axis + 1] = matrix_rows(scratch, 0, rows);
        scratch = matrix_rows(scratch, rows, scratch.rows - rows);
        for (int row = 0; row < rows; row++)
            set_product(matrix_row(products[axis + 1], row),
                        matrix_row(products[axis], row / bins.rows),
                        matrix_row(bins, row % bins.rows), SLICE_POINTS);
    }
    return scratch;
}

/* cells = scale * the slice's mass in each cell + keep * cells */
static void table_forward(const TablesTerm *term, const Marginal *marginal, int slice,
                          Matrix scratch, float *cells, float scale, float keep)
{
    Matrix products[MAX_AXES];
    partial_products(term, marginal, slice, scratch, products);
    int last = marginal->axis_count - 1;
    Matrix bins = slice_of(axis_view(term, marginal, last)->values, slice);
    multiply((Matrix){cells, products[last].rows, bins.rows, bins.rows}, scale, products[last],
             transposed(bins), keep);
}

static void table_backward(const TablesTerm *term, const Marginal *marginal, int slice,
                           Matrix scratch, float *cell_gradients)
{
    Matrix products[MAX_AXES];
    scratch = partial_products(term, marginal, slice, scratch, products);
    int last = marginal->axis_count - 1;
    const View *view = axis_view(term, marginal, last);
    Matrix cells = {cell_gradients, products[last].rows, view->values.rows, view->values.rows};
    Matrix gradients = matrix_rows(scratch, 0, cells.rows);
    multiply(slice_of(view->gradients, slice), 1, transposed(cells), products[last], 1);
    multiply(gradients, 1, cells, slice_of(view->values, slice), 0);

    for (int axis = last - 1; axis >= 0; axis--) {
        view = axis_view(term, marginal, axis);
        Matrix bins = slice_of(view->values, slice);
        Matrix bin_gradients = slice_of(view->gradients, slice);
        Matrix earlier = matrix_rows(gradients, gradients.rows, products[axis].rows);
        matrix_clear(earlier);
        for (int row = 0; row < gradients.rows; row++) {
            const float *gradient = matrix_row(gradients, row);
            add_product(matrix_row(bin_gradients, row % bins.rows), gradient,
                        matrix_row(products[axis], row / bins.rows), SLICE_POINTS);
            add_product(matrix_row(earlier, row / bins.rows), gradient,
                        matrix_row(bins, row % bins.rows), SLICE_POINTS);
        }
        gradients = earlier;
    }
    add_scaled(term->mixture->weight_gradients + slice * SLICE_POINTS, 1, gradients.values,
               SLICE_POINTS);
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    const TablesTerm *term = state;
    views_forward(term, slice, true);
    for (const Table *table = term->tables; table < term->tables + term->table_count; table++)
        if (table->marginal.axis_count > 0)
            table_forward(term, &table->marginal, slice, term->scratch[lane_of(slice)],
                          matrix_row(table->masses, lane_of(slice)), 1, lane_keep(slice));
}

static double combine(void *state, const Mixture *mixture)
{
    const TablesTerm *term = state;
    double loss = 0, rows = term->log->rows;
    for (int i = 0; i < term->table_count; i++) {
        const Table *table = &term->tables[i];
        const float *masses = sum_lanes(table->masses), *counts = term->log->measurements[i].counts;
        for (int cell = 0; cell < table->masses.columns; cell++) {
            double fitted = rows * masses[cell], error = fitted - counts[table->places[cell]];
            double slope = table->precisions[cell] * error;
            loss += slope * error / 2 + table->prices[cell] * fitted;
            table->mass_gradients[cell] = (float)((slope + table->prices[cell]) * rows);
        }
    }
    return loss;
}

static void backward(void *state, const Mixture *mixture, int slice)
{
    const TablesTerm *term = state;
    for (const Table *table = term->tables; table < term->tables + term->table_count; table++)
        if (table->marginal.axis_count > 0)
            table_backward(term, &table->marginal, slice, term->scratch[lane_of(slice)],
                           table->mass_gradients);
    views_backward(term, slice);
}

LossTerm tables_loss(TablesTerm *term)
{
    return (LossTerm){term, forward, combine, backward};
}

static void clear_lane(void *state, int lane, int thread)
{
    const TablesTerm *term = state;
    const Mixture *mixture = term->mixture;
    for (int slice = lane; slice < mixture->slice_count; slice += MAX_LANES) {
        Matrix gradients = slice_of(mixture->pass.mode_gradients, slice);
        matrix_clear(gradients);
        views_forward(term, slice, true);
        backward(state, mixture, slice);
        float factors[SLICE_POINTS];
        for (int point = 0; point < SLICE_POINTS; point++)
            factors[point] =
                -CLEARING_NATS / (mixture->weights[slice * SLICE_POINTS + point] + 1e-20F);
        for (int mode = 0; mode < gradients.rows; mode++)
            add_product(matrix_row(slice_of(mixture->pass.offsets, slice), mode), factors,
                        matrix_row(gradients, mode), SLICE_POINTS);
    }
}

/* Mirror descent on the mass in those cells, whose gradient does not fade as the mass does. */
void tables_clear_empty_cells(TablesTerm *term, Mixture *mixture)
{
    for (int i = 0; i < term->table_count; i++)
        for (int cell = 0; cell < term->tables[i].masses.columns; cell++)
            term->tables[i].mass_gradients[cell] =
                term->log->measurements[i].emptiness[term->tables[i].places[cell]] > SURE_EMPTINESS
                    ? 1
                    : 0;
    for (int round = 0; round < CLEARING_ROUNDS; round++) {
        mixture_forward(mixture, NULL, 0);
        parallel_for(mixture->lane_count, clear_lane, term);
    }
}

typedef struct Estimation {
    const TablesTerm *term;
    const Marginal *marginals;
    float **estimates;
} Estimation;

static void refresh_views(void *term, int slice, int thread)
{
    views_forward(term, slice, false);
}

static void estimate_table(void *context, int index, int thread)
{
    const Estimation *estimation = context;
    const TablesTerm *term = estimation->term;
    for (int slice = 0; slice < term->mixture->slice_count; slice++)
        table_forward(term, &estimation->marginals[index], slice, term->scratch[thread],
                      estimation->estimates[index], (float)term->log->rows, slice > 0);
}

float **tables_estimate(TablesTerm *term, const Marginal *marginals, int count)
{
    float **estimates = ALLOCATE(float *, count);
    Marginal *turned = ALLOCATE(Marginal, count);
    int **places = ALLOCATE(int *, count);
    for (int i = 0; i < count; i++) {
        places[i] = ALLOCATE(int, marginal_cells(&marginals[i]));
        turned[i] = with_largest_axis_last(&marginals[i], places[i]);
        prepare(term, &turned[i]);
        estimates[i] = ALLOCATE(float, marginal_cells(&marginals[i]));
    }
    parallel_for(term->mixture->slice_count, refresh_views, term);
    for (int first = 0; first < count; first += ESTIMATES_PER_CANCEL_CHECK) {
        check_cancel();
        parallel_for(LESSER(count - first, ESTIMATES_PER_CANCEL_CHECK), estimate_table,
                     &(Estimation){term, turned + first, estimates + first});
    }
    for (int i = 0; i < count; i++) {
        int cells = marginal_cells(&marginals[i]);
        float *counts = duplicate(estimates[i], cells, sizeof *counts);
        for (int cell = 0; cell < cells; cell++)
            estimates[i][places[i][cell]] = counts[cell];
        deallocate(counts);
        deallocate(places[i]);
    }
    deallocate(places);
    deallocate(turned);
    return estimates;
}
