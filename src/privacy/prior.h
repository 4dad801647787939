/*
 * A prior's rows, in the features of a training. They are synthetic and paid for, or were declared
 * public, so they may be read freely. They have a curator of their own, which adds no noise.
 */
#pragma once

#include "privacy/histograms.h"

/* To be filled through an intake. Its labels get the cells that they have among the real rows. */
Curator *prior_open(Curator *curator);

/* NULL if there is none, or it has no rows. */
Curator *curator_prior(const Curator *curator);

size_t prior_row_count(const Curator *prior);

/* The exact count of each bin. It ignores the binning's sampling rate. */
double *prior_histogram(const Curator *prior, int feature, Binning binning);

/* The labels of a feature of private labels that at least this many rows have, with their counts.
 */
ReleasedLabels prior_labels(const Curator *prior, int feature, double least_rows);

/* [row], after curator_code_feature. */
const uint8_t *prior_modes(const Curator *prior, int feature);
