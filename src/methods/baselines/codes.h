/*
 * The GANs' codes, centred on the feature's shares. Ordered modes lie along a few slow
 * waves, so that what is learnt about one carries over to its neighbours. Others are one-hot.
 */
#pragma once

#include "domain/domain.h"
#include "nn/codes.h"

Codes codes_new(const Domain *domains, int feature_count);

/* From one mode per feature. */
void encode_row(const Codes *codes, const uint8_t *modes, float *vector);
