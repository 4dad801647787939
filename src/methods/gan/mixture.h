/*
 * The generator on a set of weighted latent points. That is a mixture of product
 * distributions, whose marginals have a closed form and which is stored as it stands.
 *
 * Work is cut into slices of points, which fit the cache and go to different threads. Results do
 * not depend on the number of threads.
 */
#pragma once

#include "methods/method.h"
#include "nn/adam.h"
#include "nn/eigenbases.h"
#include "nn/generator.h"

#define SLICE_POINTS MAX_PASS_POINTS

typedef struct Mixture {
    Generator generator;
    const Domain *domains;
    float *shares; /* [mode], from the domain stage */
    int point_count, slice_count;
    GeneratorPass pass; /* of all points */
    /* Each point's share of the rows. They sum to about 1: the total is fitted like all else. */
    float *weights, *weight_gradients;
    float *log_weights;
    Matrix slice_gradients; /* [slice][parameter] */
    Adam generator_adam, weight_adam;
    Eigenbases eigenbases; /* of the first slice's gradient, which ends up as the sum */
} Mixture;

/* A part of the generator's loss. The slice functions are parallel tasks; any may be NULL. */
typedef struct LossTerm {
    void *state;
    void (*forward)(void *state, const Mixture *mixture, int slice, int thread);
    /* Gathers the slices' results, and returns the loss. */
    double (*combine)(void *state, const Mixture *mixture);
    /* Adds to the slice's mode_gradients and weight_gradients. */
    void (*backward)(void *state, const Mixture *mixture, int slice, int thread);
} LossTerm;

typedef struct GeneratorShape {
    int layer_width; /* unless the settings give the layers */
    float momentum_decay, variance_decay;
    int condition_count; /* 0 if conditions are modes */
    int conditions_per_point;
    bool imposes_mode;  /* whether a point's rows take the mode that is its condition */
    const Codes *codes; /* or NULL, for an output per mode */
} GeneratorShape;

/* The layers asked for, or else the defaults, narrowed if rows are too wide for them. */
LayerWidths affordable_layers(LayerWidths layers, LayerWidths defaults, int row_width);

/* Rounds the points up to whole slices. The caller sets their noise, conditions and log_weights. */
Mixture *mixture_open(const Training *training, GeneratorShape shape, int point_count,
                      Random *random);

/* The same with fixed points, each conditioned on a mode, and with Adam run in eigenbases. */
Mixture *mixture_new(const Training *training, int point_count, Random *random);

/* Replaces the points by this many blank ones. Once it is open, that ends training. */
void mixture_resize(Mixture *mixture, int point_count);

double mixture_total_weight(const Mixture *mixture);

/* A [rows][point] matrix. */
Matrix per_point_matrix(const Mixture *mixture, int rows);

static inline Matrix slice_of(Matrix per_point, int slice)
{
    return matrix_columns(per_point, slice * SLICE_POINTS, SLICE_POINTS);
}

/* Adds up the rows of a [slice][...] matrix into its first, and returns that. */
float *sum_slices(const Mixture *mixture, Matrix per_slice);

/* The rows of one feature in a [mode][point] matrix. */
static inline Matrix feature_of(const Mixture *mixture, Matrix per_mode, int feature)
{
    Layout layout = mixture->generator.layout;
    return matrix_rows(per_mode, layout.starts[feature], layout_modes(layout, feature));
}

/* Brings the probabilities and weights up to date, and returns the loss. */
double mixture_forward(Mixture *mixture, const LossTerm *terms, int term_count);
/* After mixture_forward: returns the gradient of the generator's parameters. */
float *mixture_backward(Mixture *mixture, const LossTerm *terms, int term_count);
/* Forward, backward, and one step of Adam. */
void mixture_step(Mixture *mixture, const LossTerm *terms, int term_count, float learning_rate);

/* Draws rows from the whole mixture, as [feature][row]. */
uint8_t **mixture_draw_rows(const Mixture *mixture, int count, Random *random);

/* Draws one row from each of at most SLICE_POINTS points, as [point][feature]. */
void mixture_draw_points(const Mixture *mixture, int first, int count, Random *random,
                         uint8_t *modes);

void mixture_export(Mixture *mixture, Model *model);
