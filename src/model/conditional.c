/*
 * Exact inference in the network's junction tree. What is known below a node is kept as a
 * likelihood for each cell of its table. A mixture has one such table, of its latent points.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "model/conditional.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/simd.h"

/* The chance that any part of the model gives a value which it has never seen. */
#define LEAST_LIKELIHOOD 1e-4
/* A root's masses are summed in this many interleaved lanes, the same way on every CPU. */
#define LANES 32

typedef struct Landmark {
    double value;
    int mode;
} Landmark;

/* Finds the mode of a value. */
typedef struct ModeIndex {
    Landmark *points, *ranges; /* ascending; a range by its lower end */
    int point_count, range_count;
    int null_mode, rare_mode; /* or NONE */
    bool has_labels;
} ModeIndex;

typedef struct Factor {
    const NetworkNode *node;
    size_t rows, cells;
    float *below;   /* [row][state]: the chance of this state or an earlier one */
    int parent;     /* its last one, or NONE */
    int *row_in;    /* by cell of that parent; NULL where the two numbers are equal */
    double *totals; /* of each row's weights */
    float *slices;  /* [state][row]: the likelihood of the state; filled when first given */
    /* Only a node with children has these, by cell. */
    double *given, *marked; /* from its own value and its childless children */
    double *masses;         /* with all that lies below; but for a root, as running sums by row */
    double lanes[LANES];    /* of a root: running sums of its lanes' masses */
    int state;
    bool is_omitted;
    /* Of a feature. */
    ModeIndex *index;
    int *first_bins; /* by mode */
    double *bin_sums;
} Factor;

struct Conditional {
    const Model *model;
    Factor *factors;
    int count;
    int *factor_of; /* by feature */
    bool is_stale;
    double *message;
    float *scaled_message;
};

static void fill_below(Factor *factor)
{
    int size = factor->node->size;
    factor->below = reallocate(NULL, factor->cells, sizeof(float));
    factor->totals = ALLOCATE(double, factor->rows);
    for (size_t row = 0; row < factor->rows; row++) {
        const uint16_t *weights = factor->node->weights + row * size;
        double total = 0, sum = 0;
        for (int state = 0; state < size; state++)
            total += weights[state];
        factor->totals[row] = total;
        for (int state = 0; state < size; state++) {
            sum += weights[state];
            factor->below[row * size + state] = (float)(sum / total);
        }
    }
}

static void sum_bins(Factor *factor, const Domain *domain)
{
    factor->first_bins = ALLOCATE(int, domain->mode_count + 1);
    for (int mode = 0; mode < domain->mode_count; mode++)
        factor->first_bins[mode + 1] = factor->first_bins[mode] + domain->modes[mode].bin_count;
    double *sums = factor->bin_sums = ALLOCATE(double, factor->first_bins[domain->mode_count]);
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count; mode++)
        for (int bin = 0; bin < mode->bin_count; bin++, sums++)
            *sums = (bin > 0 ? sums[-1] : 0) + mode->bins[bin].weight;
}

static int compare_landmarks(const void *left, const void *right)
{
    const Landmark *a = left, *b = right;
    return COMPARE(a->value, b->value) ?: COMPARE(a->mode, b->mode);
}

static double bin_scalar(const Bin *bin, double number)
{
    if (bin->kind == BIN_LABEL)
        return (double)strtoll(bin->label, NULL, 10);
    return bin->kind == BIN_NUMBERS ? number : NAN;
}

double drawn_scalar(const Draw *draw)
{
    return bin_scalar(draw->bin, draw->number);
}

static ModeIndex *index_modes(const Domain *domain, int bin_count)
{
    ModeIndex *index = ALLOCATE(ModeIndex, 1);
    *index = (ModeIndex){ALLOCATE(Landmark, bin_count), ALLOCATE(Landmark, bin_count),
                         .null_mode = NONE, .rare_mode = NONE};
    for (int mode = 0; mode < domain->mode_count; mode++) {
        for (int i = 0; i < domain->modes[mode].bin_count; i++) {
            const Bin *bin = &domain->modes[mode].bins[i];
            Landmark landmark = {bin_scalar(bin, bin->low), mode};
            index->has_labels |= bin->kind == BIN_LABEL || bin->kind == BIN_RARE;
            if (bin->kind == BIN_NULL)
                index->null_mode = mode;
            else if (bin->kind == BIN_RARE)
                index->rare_mode = mode;
            else if (bin->kind == BIN_NUMBERS && bin->low < bin->high)
                index->ranges[index->range_count++] = landmark;
            else if (!isnan(landmark.value))
                index->points[index->point_count++] = landmark;
            /* Between the bins, and beyond them, a number counts as the last one below it. */
            if (bin->kind == BIN_NUMBERS && bin->low == bin->high && mode < domain->ordered_count)
                index->ranges[index->range_count++] = landmark;
        }
    }
    qsort(index->points, index->point_count, sizeof(Landmark), compare_landmarks);
    qsort(index->ranges, index->range_count, sizeof(Landmark), compare_landmarks);
    return index;
}

Conditional *conditional_open(const Model *model)
{
    const Network *network = &model->network;
    Conditional *conditional = ALLOCATE(Conditional, 1);
    *conditional = (Conditional){model, ALLOCATE(Factor, network->node_count), network->node_count,
                                 ALLOCATE(int, model->schema.feature_count)};
    size_t most_rows = 0;
    for (int i = 0; i < network->node_count; i++) {
        const NetworkNode *node = &network->nodes[i];
        Factor *factor = &conditional->factors[i];
        *factor = (Factor){.node = node, .rows = node_rows(network, node), .parent = NONE};
        factor->cells = factor->rows * node->size;
        factor->slices = ALLOCATE(float, factor->cells);
        most_rows = GREATER(most_rows, factor->rows);
        fill_below(factor);
        if (node->feature != HIDDEN_NODE) {
            conditional->factor_of[node->feature] = i;
            sum_bins(factor, &model->domains[node->feature]);
            factor->index =
                index_modes(&model->domains[node->feature], factor->first_bins[node->size]);
        }
        if (node->parent_count == 0)
            continue;
        factor->parent = node->parents[node->parent_count - 1];
        Factor *parent = &conditional->factors[factor->parent];
        factor->row_in = rows_by_parent_cell(network, factor->node);
        if (!parent->given) {
            parent->given = ALLOCATE(double, parent->cells);
            parent->marked = ALLOCATE(double, parent->cells);
            parent->masses = ALLOCATE(double, parent->cells);
        }
    }
    conditional->message = ALLOCATE(double, most_rows);
    conditional->scaled_message = ALLOCATE(float, most_rows);
    conditional_clear(conditional);
    conditional_mark(conditional);
    return conditional;
}

/* The last that is at most the value, or else the first. */
static const Landmark *find_landmark(const Landmark *landmarks, int count, double value)
{
    for (int half; (half = count / 2) > 0; count -= half)
        landmarks += landmarks[half].value <= value ? half : 0;
    return count > 0 ? landmarks : NULL;
}

static int mode_of(const ModeIndex *index, double value)
{
    if (isnan(value))
        return index->null_mode;
    const Landmark *point = find_landmark(index->points, index->point_count, value);
    if (point && point->value == value)
        return point->mode;
    const Landmark *range = find_landmark(index->ranges, index->range_count, value);
    return index->has_labels ? index->rare_mode : range ? range->mode : NONE;
}

static VECTORISED void multiply_into(double *restrict cells, size_t count,
                                     const float *restrict by_row, const int *row_in)
{
    if (row_in)
        for (size_t cell = 0; cell < count; cell++)
            cells[cell] *= by_row[row_in[cell]];
    else
        for (size_t cell = 0; cell < count; cell++)
            cells[cell] *= by_row[cell];
}

/* Scales the greatest to about 1, so that no product of a few dozen underflows. */
static void rescale(float *scaled, const double *likelihoods, size_t count, double least)
{
    double greatest = 0x1p-900;
    for (size_t i = 0; i < count; i++)
        greatest = GREATER(greatest, likelihoods[i]);
    for (size_t i = 0; i < count; i++)
        scaled[i] = (float)(likelihoods[i] / greatest + least);
}

static const float *slice_of(Conditional *conditional, Factor *factor, int state)
{
    float *slice = factor->slices + state * factor->rows;
    if (slice[0] == 0) {
        for (size_t row = 0; row < factor->rows; row++)
            conditional->message[row] =
                factor->node->weights[row * factor->node->size + state] / factor->totals[row];
        rescale(slice, conditional->message, factor->rows, LEAST_LIKELIHOOD);
    }
    return slice;
}

static void give_mode(Conditional *conditional, Factor *factor, int mode)
{
    int size = factor->node->size;
    conditional->is_stale = true;
    if (factor->given) {
        for (size_t row = 0; row < factor->rows; row++)
            for (int state = 0; state < size; state++)
                factor->given[row * size + state] *= state == mode ? 1 : 0x1p-24;
    } else if (factor->parent != NONE) {
        Factor *parent = &conditional->factors[factor->parent];
        multiply_into(parent->given, parent->cells, slice_of(conditional, factor, mode),
                      factor->row_in);
    }
}

void conditional_give(Conditional *conditional, int feature, double value)
{
    Factor *factor = &conditional->factors[conditional->factor_of[feature]];
    int mode = mode_of(factor->index, value);
    if (mode != NONE)
        give_mode(conditional, factor, mode);
}

void conditional_give_draw(Conditional *conditional, int feature, const Draw *draw)
{
    Factor *factor = &conditional->factors[conditional->factor_of[feature]];
    int mode = 0;
    while (mode + 1 < factor->node->size && factor->first_bins[mode + 1] <= draw->bin_index)
        mode++;
    give_mode(conditional, factor, mode);
}

VECTORISED void conditional_clear(Conditional *conditional)
{
    for (Factor *factor = conditional->factors; factor < conditional->factors + conditional->count;
         factor++)
        for (size_t cell = 0; factor->given && cell < factor->cells; cell++)
            factor->given[cell] = 1;
    conditional->is_stale = true;
}

void conditional_mark(Conditional *conditional)
{
    for (Factor *factor = conditional->factors; factor < conditional->factors + conditional->count;
         factor++)
        if (factor->given)
            memcpy(factor->marked, factor->given, factor->cells * sizeof(double));
}

void conditional_rewind(Conditional *conditional)
{
    for (Factor *factor = conditional->factors; factor < conditional->factors + conditional->count;
         factor++)
        if (factor->given)
            memcpy(factor->given, factor->marked, factor->cells * sizeof(double));
    conditional->is_stale = true;
}

/* One running sum over thousands of latent points would wait on each addition in turn. */
static VECTORISED void sum_lanes(Factor *root)
{
    const uint16_t *weights = root->node->weights;
    int size = root->node->size, state = 0;
    double sums[LANES] = {0};
    for (; state + LANES <= size; state += LANES)
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += root->masses[state + lane] * weights[state + lane];
    for (; state < size; state++)
        sums[state % LANES] += root->masses[state] * weights[state];
    double sum = 0;
    for (int lane = 0; lane < LESSER(size, LANES); lane++)
        root->lanes[lane] = sum += sums[lane];
}

/* Passes what is known from the last node up to the first. */
static void gather_masses(Conditional *conditional)
{
    Factor *factors = conditional->factors;
    for (Factor *factor = factors; factor < factors + conditional->count; factor++)
        if (factor->given)
            memcpy(factor->masses, factor->given, factor->cells * sizeof(double));
    for (Factor *factor = factors + conditional->count; factor-- > factors;) {
        if (!factor->given)
            continue;
        if (factor->parent == NONE) {
            sum_lanes(factor);
            continue;
        }
        int size = factor->node->size;
        for (size_t row = 0; row < factor->rows; row++) {
            double *masses = factor->masses + row * size, sum = 0;
            const uint16_t *weights = factor->node->weights + row * size;
            for (int state = 0; state < size; state++)
                masses[state] = sum += masses[state] * weights[state];
            conditional->message[row] = sum / factor->totals[row];
        }
        rescale(conditional->scaled_message, conditional->message, factor->rows, 0x1p-40);
        multiply_into(factors[factor->parent].masses, factors[factor->parent].cells,
                      conditional->scaled_message, factor->row_in);
    }
    conditional->is_stale = false;
}

/* The first running sum that passes a uniform share of the last. */
static int pick_by_sums(const double *sums, int count, Random *random)
{
    double target = random_unit(random) * sums[count - 1];
    int first = 0;
    for (int half; (half = count / 2) > 0; count -= half)
        first += sums[first + half - 1] <= target ? half : 0;
    return first;
}

static int pick_by_chances(const float *below, int count, Random *random)
{
    double target = random_unit(random);
    int first = 0;
    for (int half; (half = count / 2) > 0; count -= half)
        first += below[first + half - 1] <= target ? half : 0;
    return first;
}

static int pick_in_lanes(const Factor *root, Random *random)
{
    int size = root->node->size, lane = pick_by_sums(root->lanes, LESSER(size, LANES), random);
    double left =
        random_unit(random) * (root->lanes[lane] - (lane > 0 ? root->lanes[lane - 1] : 0));
    int picked = lane;
    for (int state = lane; state < size && left >= 0; state += LANES) {
        double mass = root->masses[state] * root->node->weights[state];
        picked = mass > 0 ? state : picked;
        left -= mass;
    }
    return picked;
}

/* Its children's tables seldom fit the cache, so the rows that they will draw from are sent for. */
static void prefetch_children(const Conditional *conditional, const Factor *root)
{
    for (const Factor *child = root + 1; child < conditional->factors + conditional->count;
         child++) {
        if (child->parent != root - conditional->factors || child->given)
            continue;
        const float *row = child->below + (size_t)root->state * child->node->size;
        for (int state = 0; state < LESSER(child->node->size, 64); state += 16)
            __builtin_prefetch(row + state);
    }
}

static void draw_state(Conditional *conditional, Factor *factor, Random *random)
{
    if (factor->given && factor->parent == NONE) {
        factor->state = pick_in_lanes(factor, random);
        prefetch_children(conditional, factor);
        return;
    }
    size_t row = 0;
    for (int i = 0; i < factor->node->parent_count; i++) {
        const Factor *parent = &conditional->factors[factor->node->parents[i]];
        row = row * parent->node->size + parent->state;
    }
    int size = factor->node->size;
    factor->state = factor->given ? pick_by_sums(factor->masses + row * size, size, random)
                                  : pick_by_chances(factor->below + row * size, size, random);
}

static Draw draw_value(const Conditional *conditional, const Factor *factor, Random *random)
{
    const DomainMode *mode =
        &conditional->model->domains[factor->node->feature].modes[factor->state];
    int first = factor->first_bins[factor->state];
    int position = pick_by_sums(factor->bin_sums + first, mode->bin_count, random);
    const Bin *bin = &mode->bins[position];
    bool is_range = bin->kind == BIN_NUMBERS && bin->low < bin->high;
    return (Draw){bin, first + position,
                  is_range ? bin_number(bin, random_bits(random)) : bin->low};
}

void conditional_omit(Conditional *conditional, int feature)
{
    Factor *factor = &conditional->factors[conditional->factor_of[feature]];
    factor->is_omitted = !factor->given;
}

void conditional_draw(Conditional *conditional, Random *random, Draw *draws)
{
    if (conditional->is_stale)
        gather_masses(conditional);
    for (Factor *factor = conditional->factors; factor < conditional->factors + conditional->count;
         factor++) {
        if (factor->is_omitted)
            continue;
        draw_state(conditional, factor, random);
        if (factor->node->feature != HIDDEN_NODE)
            draws[factor->node->feature] = draw_value(conditional, factor, random);
    }
}

double conditional_draw_one(Conditional *conditional, Random *random, int feature)
{
    if (conditional->is_stale)
        gather_masses(conditional);
    Factor *wanted = &conditional->factors[conditional->factor_of[feature]];
    for (Factor *factor = conditional->factors; factor <= wanted; factor++)
        if (factor->given || factor == wanted)
            draw_state(conditional, factor, random);
    Draw draw = draw_value(conditional, wanted, random);
    return drawn_scalar(&draw);
}
