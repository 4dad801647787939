/*
 * A short vector for each mode, centred on the feature's shares. Ordered modes lie along a few slow
 * waves, so that what is learnt about one carries over to its neighbours. Others are one-hot.
 */
#pragma once

#include "base/blas.h"
#include "domain/domain.h"
#include "nn/layout.h"

typedef struct Codes {
    Layout blocks;  /* where each feature lies in a row's vector */
    Matrix *tables; /* [feature], each [mode][the block's width] */
} Codes;

Codes codes_new(const Domain *domains, int feature_count);

/* From one mode per feature. */
void encode_row(const Codes *codes, const uint8_t *modes, float *vector);
