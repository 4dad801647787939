#include "methods/gan/tables.h"

#include "base/common.h"
#include "base/parallel.h"
#include "nn/vectors.h"

/* The probabilities of a feature's bins at one resolution: [bin][point]. */
typedef struct View {
    Matrix values, gradients;
    bool measured;
} View;

typedef struct Measurement {
    Table table;
    int cells;
    float *counts;
    double precision;
    Matrix slice_masses; /* [slice][cell] */
    float *mass_gradients;
} Measurement;

struct TablesTerm {
    const Mixture *mixture;
    const Resolutions *resolutions;
    double rows;
    View (*views)[MAX_RESOLUTIONS];
    Measurement *measurements;
    int measurement_count;
    Matrix scratch[MAX_THREADS];
};

TablesTerm *tables_term_new(const Mixture *mixture, const Resolutions *resolutions, double rows)
{
    TablesTerm *term = ALLOCATE(TablesTerm, 1);
    int feature_count = mixture->generator.layout.feature_count;
    *term = (TablesTerm){mixture, resolutions, rows, allocate(feature_count, sizeof *term->views)};
    for (int feature = 0; feature < feature_count; feature++)
        term->views[feature][0] =
            (View){feature_of(mixture, mixture->pass.probabilities, feature),
                   feature_of(mixture, mixture->pass.mode_gradients, feature)};
    return term;
}

static View *axis_view(const TablesTerm *term, const Table *table, int axis)
{
    return &term->views[table->marginal.axes[axis].feature][table->levels[axis]];
}

/* Makes room for a table's views and for its partial products with their gradients. */
static void prepare(TablesTerm *term, const Table *table)
{
    int product_rows = 1;
    int scratch_rows = 0;
    for (int axis = 0; axis < table->marginal.axis_count; axis++) {
        View *view = axis_view(term, table, axis);
        if (!view->values.values)
            view->values = per_point_matrix(term->mixture, table->marginal.axes[axis].size);
        scratch_rows += 2 * product_rows;
        product_rows *= view->values.rows;
    }
    for (int thread = 0; thread < parallel_threads(); thread++) {
        if (term->scratch[thread].rows < scratch_rows) {
            deallocate(term->scratch[thread].values);
            term->scratch[thread] = matrix_new(scratch_rows, SLICE_POINTS);
        }
    }
}

void tables_add(TablesTerm *term, const Table *table, const double *counts, double variance)
{
    Measurement *measurement = term->measurements;
    Measurement *end = measurement + term->measurement_count;
    for (; measurement < end; measurement++) {
        bool same = measurement->table.marginal.axis_count == table->marginal.axis_count;
        for (int axis = 0; same && axis < table->marginal.axis_count; axis++)
            same = axis_view(term, table, axis) == axis_view(term, &measurement->table, axis);
        if (same)
            break;
    }
    if (measurement == end) {
        prepare(term, table);
        for (int axis = 0; axis < table->marginal.axis_count; axis++) {
            View *view = axis_view(term, table, axis);
            if (!view->gradients.values)
                view->gradients = per_point_matrix(term->mixture, view->values.rows);
            view->measured = true;
        }
        int cells = marginal_cells(&table->marginal);
        REALLOCATE(term->measurements, term->measurement_count + 1);
        measurement = &term->measurements[term->measurement_count++];
        *measurement = (Measurement){*table,
                                     cells,
                                     ALLOCATE(float, cells),
                                     0,
                                     matrix_new(term->mixture->slice_count, cells),
                                     ALLOCATE(float, cells)};
    }
    measurement->precision += 1 / variance;
    for (int cell = 0; cell < measurement->cells; cell++)
        measurement->counts[cell] += (float)((counts[cell] - measurement->counts[cell]) /
                                             (variance * measurement->precision));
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
static Matrix partial_products(const TablesTerm *term, const Table *table, int slice, int thread,
                               Matrix *products)
{
    Matrix scratch = term->scratch[thread];
    products[0] =
        (Matrix){term->mixture->weights + slice * SLICE_POINTS, 1, SLICE_POINTS, SLICE_POINTS};
    for (int axis = 0; axis < table->marginal.axis_count - 1; axis++) {
        Matrix bins = slice_of(axis_view(term, table, axis)->values, slice);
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
static void table_forward(const TablesTerm *term, const Table *table, int slice, int thread,
                          float *cells, float scale, float keep)
{
    Matrix products[MAX_AXES];
    partial_products(term, table, slice, thread, products);
    int last = table->marginal.axis_count - 1;
    Matrix bins = slice_of(axis_view(term, table, last)->values, slice);
    multiply((Matrix){cells, products[last].rows, bins.rows, bins.rows}, scale, products[last],
             transposed(bins), keep);
}

static void table_backward(const TablesTerm *term, const Table *table, int slice, int thread,
                           float *cell_gradients)
{
    Matrix products[MAX_AXES];
    Matrix scratch = partial_products(term, table, slice, thread, products);
    int last = table->marginal.axis_count - 1;
    const View *view = axis_view(term, table, last);
    Matrix cells = {cell_gradients, products[last].rows, view->values.rows, view->values.rows};
    Matrix gradients = matrix_rows(scratch, 0, cells.rows);
    multiply(slice_of(view->gradients, slice), 1, transposed(cells), products[last], 1);
    multiply(gradients, 1, cells, slice_of(view->values, slice), 0);

    for (int axis = last - 1; axis >= 0; axis--) {
        view = axis_view(term, table, axis);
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

static void forward(void *state, const Mixture *mixture, int slice, int thread)
{
    const TablesTerm *term = state;
    views_forward(term, slice, true);
    for (int i = 0; i < term->measurement_count; i++)
        table_forward(term, &term->measurements[i].table, slice, thread,
                      matrix_row(term->measurements[i].slice_masses, slice), 1, 0);
}

static double combine(void *state, const Mixture *mixture)
{
    const TablesTerm *term = state;
    double loss = 0;
    for (int i = 0; i < term->measurement_count; i++) {
        const Measurement *measurement = &term->measurements[i];
        const float *masses = sum_slices(mixture, measurement->slice_masses);
        for (int cell = 0; cell < measurement->cells; cell++) {
            double error = term->rows * masses[cell] - measurement->counts[cell];
            loss += measurement->precision * error * error / 2;
            measurement->mass_gradients[cell] =
                (float)(measurement->precision * error * term->rows);
        }
    }
    return loss;
}

static void backward(void *state, const Mixture *mixture, int slice, int thread)
{
    const TablesTerm *term = state;
    for (int i = 0; i < term->measurement_count; i++)
        table_backward(term, &term->measurements[i].table, slice, thread,
                       term->measurements[i].mass_gradients);
    views_backward(term, slice);
}

LossTerm tables_loss(TablesTerm *term)
{
    return (LossTerm){term, forward, combine, backward};
}

typedef struct Estimation {
    const TablesTerm *term;
    const Table *tables;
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
        table_forward(term, &estimation->tables[index], slice, thread, estimation->estimates[index],
                      (float)term->rows, slice > 0);
}

void tables_estimate(TablesTerm *term, const Table *tables, float **estimates, int count)
{
    for (int i = 0; i < count; i++)
        prepare(term, &tables[i]);
    parallel_for(term->mixture->slice_count, refresh_views, term);
    parallel_for(count, estimate_table, &(Estimation){term, tables, estimates});
}
