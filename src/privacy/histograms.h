/* Mechanisms on single features, from which the domain is learnt. */
#pragma once

#include "privacy/cell.h"
#include "privacy/curator.h"

#define MAX_MODES 255

/* Sorts cells into `size` bins. It sees real values and NULL: it must be pure, and never fail. */
typedef struct Binning {
    int size;
    int (*bin_of)(const void *context, Cell cell); /* outside [0, size): counted nowhere */
    const void *context;
    /* If between 0 and 1, only this share of units is seen: a random one, the same each time. */
    double sampling_rate;
    const double *shares; /* only for curator_code_feature; NULL for equal ones */
} Binning;

/* One bin. */
extern const Binning EVERY_CELL;

/* Gaussian mechanism: a noisy count for each bin, with noise of curator_noise(cost). */
double *measure_histogram(Curator *curator, int feature, Binning binning, double cost);

/*
 * Gaussian mechanism: how often values repeat. The rows of each value in the filter's bin 0 are
 * ranked from 1, and count i is of those ranked above edges[i] and up to the next edge, if any.
 * Edges ascend.
 */
double *measure_ranks(Curator *curator, int feature, Binning filter, const double *edges, int size,
                      double cost);

typedef struct ReleasedLabels {
    ReleasedLabel *labels; /* in strcmp order */
    int count;
    double threshold;
} ReleasedLabels;

/* The noisy count that a private label, or an exact number, must reach in a search at this cost. */
double label_threshold(const Curator *curator, double cost);

/*
 * Thresholded Gaussian histogram of a feature's private labels. NULL is a bin of the same
 * histogram, and always gets its noisy count. Every call, also a second one on the same feature,
 * takes one of the plan's `thresholded_features`.
 *
 * Without `null_count`, all the labels of a unit weigh the same. That finds those which many units
 * have in few of their rows, but the counts are then not of rows.
 */
ReleasedLabels measure_labels(Curator *curator, int feature, double cost, double *null_count);

typedef struct LabelSearch {
    int feature;
    Binning filter; /* its bin 0 has the labels to look for */
    ReleasedLabels found;
} LabelSearch;

/*
 * One search in several features, at the cost and the threshold of one. A row that has such a label
 * in more than one of them counts in only one, at random.
 */
void measure_labels_jointly(Curator *curator, LabelSearch *searches, int count, double cost);

typedef struct ReleasedNumbers {
    Cell *cells;
    double *counts;
    int count;
} ReleasedNumbers;

/* The same for the exact values of a number feature that are in the filter's bin 0. */
ReleasedNumbers measure_numbers(Curator *curator, int feature, Binning filter, double cost);

/*
 * Codes a feature by a binning of at most MAX_MODES bins. A cell in no bin gets a mode at random,
 * in proportion to the binning's shares. Free.
 */
void curator_code_feature(Curator *curator, int feature, Binning modes);
