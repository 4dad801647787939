/* Coarser groupings of a feature's modes, so that a marginal can be as fine as its noise allows. */
#pragma once

#include "domain/domain.h"
#include "privacy/marginals.h"

#define MAX_RESOLUTIONS 12

/* From every mode down to two bins. Each merges bins of the one before. */
typedef struct Resolutions {
    int count;
    Axis axes[MAX_RESOLUTIONS];
    bool is_ordered;
} Resolutions;

static inline int axis_bin(Axis axis, int mode)
{
    return axis.bin_of_mode ? axis.bin_of_mode[mode] : mode;
}

/* Of these features together. */
int count_modes(const Domain *domains, int feature_count);

/* The modes' noisy counts as positive shares that sum to 1. */
float *mode_shares(const Domain *domain);

/* Sets each number's distance from the median, over the mean such distance. Other modes get 1. */
void mode_leverages(const Domain *domain, const float *shares, float *leverages);

/* One per feature. Ordered modes merge with their neighbours, and others from the rarest up. */
Resolutions *list_resolutions(const Domain *domains, int feature_count);

/* The place of the finest axis of at most this many bins, or else of the coarsest. */
int resolution_within(const Resolutions *resolutions, double max_bins);

/*
 * The marginal of these features, with its axes made coarser in turn until it has at most
 * `max_cells` cells or every axis has two bins.
 */
Marginal marginal_within(const Resolutions *resolutions, const int *features, int axis_count,
                         double max_cells);

/* Orders the axes by feature. */
void marginal_sort(Marginal *marginal);
/* Whether they have two features in common, or are both of the same one. */
bool marginals_overlap(const Marginal *a, const Marginal *b);
/* A hash of its features and their sizes. */
uint64_t marginal_key(const Marginal *marginal);
