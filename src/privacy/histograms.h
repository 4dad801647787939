/* Mechanisms on single features, from which the domain is learnt. */
#pragma once

#include "privacy/cell.h"
#include "privacy/curator.h"

/* Sorts cells into `size` bins. It sees real values: it must be pure, and must not fail. */
typedef struct Binning {
    int size;
    int (*bin_of)(const void *context, Cell cell); /* outside [0, size): counted nowhere */
    const void *context;
} Binning;

/* Gaussian mechanism: a noisy count for each bin, with noise of curator_noise(cost). */
double *measure_histogram(Curator *curator, int feature, Binning binning, double cost);

typedef struct ReleasedLabel {
    char *label;
    Cell cell; /* only for recognising the label inside a Binning; never to be stored or sorted */
    double count;
} ReleasedLabel;

typedef struct ReleasedLabels {
    ReleasedLabel *labels; /* in strcmp order */
    int count;
    double threshold;
} ReleasedLabels;

/* The noisy count that a private label must reach if measure_labels is called at this cost. */
double label_threshold(const Curator *curator, double cost);

/*
 * Thresholded Gaussian histogram of a feature's private labels. NULL is a bin of the same
 * histogram, and always gets its noisy count. Every call, also a second one on the same feature,
 * takes one of the plan's `thresholded_features`.
 */
ReleasedLabels measure_labels(Curator *curator, int feature, double cost, double *null_count);
