/*
 * The generator on a set of weighted latent points. That is a mixture of product distributions,
 * whose marginals have a closed form and which is stored as it stands.
 *
 * Work is cut into slices of points, which fit the cache. The slices are dealt to a few lanes,
 * which threads run. Each lane has its own sums, so results do not depend on the number of threads.
 */
#pragma once

#include "methods/method.h"
#include "nn/adam.h"
#include "nn/generator.h"

#define SLICE_POINTS MAX_EXAMPLES
#define MAX_LANES 8
#define STEPS_PER_EPOCH 20
/* Points times modes: a limit on memory and on the stored model. */
#define MAX_PROBABILITIES (1 << 23)

typedef struct Mixture {
    Generator generator;
    const Domain *domains;
    float *shares; /* [mode], from the domain stage */
    int point_count, slice_count, lane_count;
    GeneratorPass pass; /* of all points */
    Matrix logarithms;  /* of its probabilities */
    /* Each point's share of the rows. They sum to about 1. */
    float *weights, *log_weights, *weight_gradients;
    Matrix lane_gradients; /* [lane][parameter] */
    Adam generator_adam;
    /* Points that stay fixed also learn a weight and offsets of their own. */
    bool has_fixed_points;
    Adam weight_adam, offset_adam;
} Mixture;

/* A part of the generator's loss. The slice functions are parallel tasks; any may be NULL. */
typedef struct LossTerm {
    void *state;
    void (*forward)(void *state, const Mixture *mixture, int slice);
    /* Gathers the lanes' results, and returns the loss. */
    double (*combine)(void *state, const Mixture *mixture);
    /* Adds to the slice's mode_gradients and weight_gradients. */
    void (*backward)(void *state, const Mixture *mixture, int slice);
} LossTerm;

typedef struct GeneratorShape {
    int noise_width;
    int layer_width; /* unless the settings give the layers */
    float momentum_decay, variance_decay;
    int condition_count; /* 0 if conditions are modes */
    int conditions_per_point;
    const Codes *codes; /* or NULL, for an output per mode */
} GeneratorShape;

/* The layers asked for, or else the defaults, narrowed if rows are too wide for them. */
LayerWidths affordable_layers(LayerWidths layers, LayerWidths defaults, int row_width);

/* Rounds the points up to whole slices. The caller sets their noise, conditions and log_weights. */
Mixture *mixture_open(const Training *training, GeneratorShape shape, int point_count,
                      Random *random);

/* Replaces the points by this many blank ones. Once it is open, that ends training. */
void mixture_resize(Mixture *mixture, int point_count);

/* Blank points over the same modes, whose logits are their offsets alone. It cannot be trained. */
Mixture *mixture_of_offsets(const Mixture *like, int point_count);

/* Gives the points their noise for good, and a mode each as their condition. */
void mixture_fix_points(Mixture *mixture, double rows, Random *random);

/* Makes nearly all of a point's rows take the mode that is its condition. */
void mixture_impose_condition(Mixture *mixture, int point);

double mixture_total_weight(const Mixture *mixture);

/* A [rows][point] matrix. */
Matrix per_point_matrix(const Mixture *mixture, int rows);

static inline Matrix slice_of(Matrix per_point, int slice)
{
    return matrix_columns(per_point, slice * SLICE_POINTS, SLICE_POINTS);
}

static inline int lane_of(int slice)
{
    return slice % MAX_LANES;
}

/* What a slice keeps of its lane's sums: nothing if it is the first to add to them. */
static inline float lane_keep(int slice)
{
    return slice < MAX_LANES ? 0 : 1;
}

/* Adds up the rows of a [lane][...] matrix into its first, and returns that. */
float *sum_lanes(Matrix per_lane);

/* The rows of one feature in a [mode][point] matrix. */
static inline Matrix feature_of(const Mixture *mixture, Matrix per_mode, int feature)
{
    return layout_rows(mixture->generator.layout, per_mode, feature);
}

/* Brings the probabilities and weights up to date, and returns the loss. */
double mixture_forward(Mixture *mixture, const LossTerm *terms, int term_count);
/* After mixture_forward: returns the gradient of the generator's parameters. */
float *mixture_backward(Mixture *mixture, const LossTerm *terms, int term_count);
/* One of `steps` steps of Adam, whose rate warms up to its peak and cools down to zero. */
void mixture_step(Mixture *mixture, const LossTerm *terms, int term_count, double peak_rate,
                  int step, int steps);

/* Moves the biases until each [mode] has this share. All odds ratios within a point stay. */
void mixture_match_shares(Mixture *mixture, const float *shares);

/* Draws rows from the whole mixture, as [feature][row]. Deallocate the result and its item 0. */
uint8_t **mixture_draw_rows(const Mixture *mixture, int count, Random *random);

/* Draws one row from each of at most SLICE_POINTS points, as [point][feature]. */
void mixture_draw_points(const Mixture *mixture, int first, int count, Random *random,
                         uint8_t *modes);

Network mixture_network(Mixture *mixture);
