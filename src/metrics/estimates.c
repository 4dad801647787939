#include "metrics/estimates.h"

#include <stdlib.h>

#include "base/common.h"
#include "metrics/table.h"
#include "model/links.h"

#define NOT_YET (-1)
#define MOST_DRAWS 65536
#define MOST_DRAWN_CELLS 2e7
/* The share of rows that independence would misplace in a strong pair, beyond the noise. */
#define STRONG_DEPENDENCE 0.05

/* Rows of modes, drawn from the model. */
typedef struct Draws {
    int count;
    uint16_t **modes; /* [feature][row] */
} Draws;

static void draw_node(const Network *network, const NetworkNode *node, uint16_t **states, int count,
                      Random *random)
{
    size_t cells = node_rows(network, node) * node->size;
    uint32_t *sums = ALLOCATE(uint32_t, cells);
    for (size_t cell = 0; cell < cells; cell++)
        sums[cell] = node->weights[cell] + (cell % node->size ? sums[cell - 1] : 0);
    uint16_t *drawn = states[node - network->nodes] = ALLOCATE(uint16_t, count);
    for (int row = 0; row < count; row++) {
        size_t place = 0;
        for (int i = 0; i < node->parent_count; i++)
            place = place * network->nodes[node->parents[i]].size + states[node->parents[i]][row];
        const uint32_t *ends = sums + place * node->size;
        uint32_t point = (uint32_t)random_below(random, ends[node->size - 1]);
        int state = 0;
        for (int left = node->size; left > 1; left -= left / 2)
            state += ends[state + left / 2 - 1] <= point ? left / 2 : 0;
        drawn[row] = (uint16_t)state;
    }
    deallocate(sums);
    check_cancel();
}

static Draws draw_modes(const Model *model)
{
    const Network *network = &model->network;
    Draws draws = {(int)fmin(MOST_DRAWS, MOST_DRAWN_CELLS / network->node_count),
                   ALLOCATE(uint16_t *, model->schema.feature_count)};
    uint16_t **states = ALLOCATE(uint16_t *, network->node_count);
    Random random = {0};
    for (int node = 0; node < network->node_count; node++) {
        draw_node(network, &network->nodes[node], states, draws.count, &random);
        if (network->nodes[node].feature != HIDDEN_NODE)
            draws.modes[network->nodes[node].feature] = states[node];
    }
    return draws;
}

/* One or two features of a measurement, as shares of the rows. */
typedef struct Margin {
    int height, width; /* the width is 1 for one feature */
    double *noisy, *modelled;
    double deviation;
} Margin;

/* `first` and `second` are places among the measurement's features, and may be the same. */
static Margin margin_of(const NoisyMarginal *measurement, int first, int second, Draws draws,
                        double rows)
{
    size_t cells = measurement_cells(measurement), strides[MAX_MEASURED_FEATURES], stride = 1;
    for (int i = measurement->feature_count; i-- > 0; stride *= measurement->sizes[i])
        strides[i] = stride;
    int height = measurement->sizes[first],
        width = first == second ? 1 : measurement->sizes[second];
    Margin margin = {height, width, ALLOCATE(double, (size_t)height *width),
                     ALLOCATE(double, (size_t)height *width),
                     measurement->deviation * sqrt((double)cells / height / width) / rows};
    for (size_t cell = 0; cell < cells; cell++)
        margin.noisy[cell / strides[first] % height * width + cell / strides[second] % width] +=
            measurement->counts[cell] / rows;
    const uint16_t *down = draws.modes[measurement->features[first]],
                   *across = draws.modes[measurement->features[second]];
    for (int row = 0; row < draws.count; row++)
        margin.modelled[measurement->groups[first][down[row]] * width +
                        (width > 1 ? measurement->groups[second][across[row]] : 0)] +=
            1.0 / draws.count;
    check_cancel();
    return margin;
}

static void free_margin(Margin margin)
{
    deallocate(margin.noisy);
    deallocate(margin.modelled);
}

static double in_quadrature_less(double whole, double part)
{
    return sqrt(fmax(whole * whole - part * part, 0));
}

/*
 * What lies between the model and the noisy shares is the model's error and the noise together. But
 * a fit that has seen the noise may have followed it, and is then as wrong as the noise is. Noise
 * can misplace no more rows than the model puts in a cell.
 */
static double margin_error(Margin margin, bool held_out, int draws)
{
    double residual = 0, noise = 0, followed_noise = 0, drawing = 0;
    for (int cell = 0; cell < margin.height * margin.width; cell++) {
        double deviation = mean_deviation(margin.deviation * margin.deviation);
        residual += fabs(margin.modelled[cell] - margin.noisy[cell]) / 2;
        noise += deviation / 2;
        followed_noise += fmin(deviation, margin.modelled[cell]) / 2;
        drawing += mean_deviation(margin.modelled[cell] / draws) / 2;
    }
    double misfit = in_quadrature_less(residual, hypot(noise, drawing));
    return fmin(held_out ? misfit : hypot(misfit, followed_noise), 1);
}

/* By the noisy shares, so that it shows also where the model has lost it. */
static double dependence_of(Margin margin)
{
    double downs[UINT8_MAX + 1] = {0}, acrosses[UINT8_MAX + 1] = {0}, distance = 0;
    int cells = margin.height * margin.width;
    for (int cell = 0; cell < cells; cell++) {
        downs[cell / margin.width] += margin.modelled[cell];
        acrosses[cell % margin.width] += margin.modelled[cell];
    }
    for (int cell = 0; cell < cells; cell++)
        distance +=
            fabs(margin.noisy[cell] - downs[cell / margin.width] * acrosses[cell % margin.width]) /
            2;
    return in_quadrature_less(distance, cells * mean_deviation(pow(margin.deviation, 2)) / 2);
}

/* The share of rows that get a placeholder, which no real row holds. */
static double rare_share(const Domain *domain, const uint16_t *modes, int draws)
{
    double shares[UINT8_MAX + 1], sum = 0;
    for (int mode = 0; mode < domain->mode_count; mode++) {
        double rare = 0, all = 0;
        for (const Bin *bin = domain->modes[mode].bins;
             bin < domain->modes[mode].bins + domain->modes[mode].bin_count; bin++) {
            rare += bin->kind == BIN_RARE ? bin->weight : 0;
            all += bin->weight;
        }
        shares[mode] = rare / all;
    }
    for (int row = 0; row < draws; row++)
        sum += shares[modes[row]];
    return sum / draws;
}

typedef struct Estimator {
    const Model *model;
    Draws draws;
    double rows;
    int *columns;        /* [feature]: the visible learnt column that it is of, or NONE */
    double *rare_shares; /* [feature] */
    double *errors;      /* [feature]; NAN until it is measured */
    double *coarseness;  /* [feature]: of the measurement that gave its error */
    KeyTable pair_keys;  /* numbers the pairs' scores */
    Scores pairs;
} Estimator;

/* NONE also where other rows give the values, of which its own counts say nothing. */
static int visible_column(const Model *model, int column)
{
    const Schema *schema = &model->schema;
    while (schema->columns[column].is_part)
        column = schema->columns[column].whole;
    for (int i = 0; model->links && i < model->links->rule_count; i++)
        if (model->links->rules[i].column == column)
            return NONE;
    return column_is_modelled(&schema->columns[column]) ? column : NONE;
}

static Estimator open_estimator(const Model *model)
{
    const Schema *schema = &model->schema;
    int features = schema->feature_count;
    Estimator estimator = {model,
                           draw_modes(model),
                           counted_rows(model->measurements, model->measurement_count),
                           ALLOCATE(int, features),
                           ALLOCATE(double, features),
                           ALLOCATE(double, features),
                           ALLOCATE(double, features)};
    for (int feature = 0; feature < features; feature++) {
        estimator.columns[feature] = NONE;
        estimator.errors[feature] = NAN;
        estimator.coarseness[feature] = INFINITY;
        estimator.rare_shares[feature] = rare_share(
            &model->domains[feature], estimator.draws.modes[feature], estimator.draws.count);
    }
    for (int column = schema_width(schema); column-- > 0;)
        for (int i = 0; i < schema->columns[column].feature_count; i++)
            estimator.columns[schema->columns[column].features[i]] = visible_column(model, column);
    return estimator;
}

/* A feature is judged by its finest measurement, and among equals by the least noisy. */
static void estimate_feature(Estimator *estimator, const NoisyMarginal *measurement, int place)
{
    int feature = measurement->features[place], size = measurement->sizes[place];
    double noise = measurement->deviation * sqrt((double)measurement_cells(measurement) / size);
    double coarseness = noise / (1 + noise) - size;
    if (!(coarseness < estimator->coarseness[feature]))
        return;
    Margin margin = margin_of(measurement, place, place, estimator->draws, estimator->rows);
    estimator->coarseness[feature] = coarseness;
    estimator->errors[feature] =
        margin_error(margin, measurement->held_out, estimator->draws.count);
    free_margin(margin);
}

static void estimate_pair(Estimator *estimator, const NoisyMarginal *measurement, int first,
                          int second)
{
    const int features[] = {measurement->features[first], measurement->features[second]};
    int low = LESSER(estimator->columns[features[0]], estimator->columns[features[1]]),
        high = GREATER(estimator->columns[features[0]], estimator->columns[features[1]]);
    if (low == NONE || low == high)
        return;
    Margin margin = margin_of(measurement, first, second, estimator->draws, estimator->rows);
    if (dependence_of(margin) > STRONG_DEPENDENCE) {
        const Column *columns = estimator->model->schema.columns;
        int number = key_table_add(&estimator->pair_keys, (uint64_t)low << 32 | high);
        if (number == estimator->pairs.count)
            add_score(&estimator->pairs,
                      (Score){"estimated_pair_error", columns[low].name, columns[high].name});
        double error =
            margin_error(margin, measurement->held_out, estimator->draws.count) +
            fmax(estimator->rare_shares[features[0]], estimator->rare_shares[features[1]]);
        estimator->pairs.items[number].value =
            fmax(estimator->pairs.items[number].value, fmin(error, 1));
    }
    free_margin(margin);
}

/* A column is as wrong as the worst of its features, and of the columns that it is made from. */
static double column_error(const Estimator *estimator, int index, double *errors)
{
    const Column *column = &estimator->model->schema.columns[index];
    if (errors[index] != NOT_YET)
        return errors[index];
    errors[index] = NAN;
    if (visible_column(estimator->model, index) == NONE)
        return NAN;
    for (const int *feature = column->features; feature < column->features + column->feature_count;
         feature++)
        errors[index] =
            fmax(errors[index], estimator->errors[*feature] + estimator->rare_shares[*feature]);
    for (int i = 0; i < column->input_count; i++)
        errors[index] = fmax(errors[index], column_error(estimator, column->inputs[i], errors));
    return errors[index];
}

static void score_each_column(Scores *scores, const Estimator *estimator)
{
    const Schema *schema = &estimator->model->schema;
    double *errors = ALLOCATE(double, schema_width(schema));
    for (int column = 0; column < schema_width(schema); column++)
        errors[column] = NOT_YET;
    for (int column = 0; column < schema->column_count; column++)
        if (!isnan(column_error(estimator, column, errors)))
            add_score(scores, (Score){"estimated_error", schema->columns[column].name,
                                      .value = fmin(errors[column], 1)});
}

static int compare_errors(const void *first, const void *second)
{
    return COMPARE(((const Score *)second)->value, ((const Score *)first)->value);
}

Scores estimate_errors(const Model *model)
{
    Scores scores = {0};
    if (model->measurement_count == 0)
        return scores;
    Estimator estimator = open_estimator(model);
    for (int i = 0; i < model->measurement_count; i++) {
        const NoisyMarginal *measurement = &model->measurements[i];
        for (int first = 0; first < measurement->feature_count; first++) {
            estimate_feature(&estimator, measurement, first);
            for (int second = first + 1; second < measurement->feature_count; second++)
                estimate_pair(&estimator, measurement, first, second);
        }
    }
    score_each_column(&scores, &estimator);
    if (estimator.pairs.count > 0)
        qsort(estimator.pairs.items, estimator.pairs.count, sizeof(Score), compare_errors);
    for (int pair = 0; pair < estimator.pairs.count; pair++)
        add_score(&scores, estimator.pairs.items[pair]);
    return scores;
}
