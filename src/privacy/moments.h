/*
 * Gaussian mechanism on the second moments of rows embedded as short vectors. It sees the leading
 * dependence of every pair of features at once, for far less budget than a table per pair.
 */
#pragma once

#include "nn/layout.h"
#include "privacy/curator.h"

#define MAX_SCORE 255

/* A row's vector is the scores of its modes, one block per feature. */
typedef struct Embedding {
    Layout blocks;
    float *
        *scores; /* [feature][mode][the block's width]: whole numbers, at most MAX_SCORE in size */
    double clip; /* rows shrink until their products across blocks have at most this L2 norm */
} Embedding;

/* [width][width], set above the blocks on the diagonal. Exact, so use it on generated rows only. */
double *sum_moments(const Embedding *embedding, uint8_t *const *modes, size_t row_count);

/* The same for the real rows, with noise of clip * curator_noise(cost) on each entry. */
double *measure_moments(Curator *curator, const Embedding *embedding, double cost);
