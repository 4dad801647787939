/* Draws feature values from a model. A draw is a pure function of (model, seed, row, attempt). */
#pragma once

#include "model/evidence.h"

typedef struct Draw {
    const Bin *bin;
    /* For a label, its position among the bins of the feature's Domain: a key for caches. */
    int bin_index;
    double number; /* for BIN_NUMBERS */
} Draw;

typedef struct Sampler Sampler;

/*
 * Samples exactly from the model given all the conditions; NULL if they have probability zero.
 * `wanted` marks the features to draw, or is NULL for all, and never changes their values.
 */
Sampler *sampler_open(const Model *model, uint64_t seed, const bool *wanted,
                      const Condition *conditions, int condition_count);

/* Fills draws[feature]. Attempt 0 is stratified across rows; later attempts are independent. */
void sampler_draw(Sampler *sampler, uint64_t row, uint32_t attempt, Draw *draws);
