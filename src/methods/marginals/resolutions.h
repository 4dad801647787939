/* Coarser groupings of a feature's modes, so that a marginal can be as fine as its noise allows. */
#pragma once

#include "domain/domain.h"
#include "privacy/marginals.h"

#define MAX_RESOLUTIONS 9

/* From every mode down to two bins, each with fewer bins than the one before. */
typedef struct Resolutions {
    int count;
    Axis axes[MAX_RESOLUTIONS];
} Resolutions;

/* The modes' noisy counts as positive shares that sum to 1. */
float *mode_shares(const Domain *domain);

/* One per feature. Ordered modes merge with their neighbours, and others from the rarest up. */
Resolutions *list_resolutions(const Domain *domains, int feature_count);

/*
 * The marginal of these features, with its largest axis made coarser until it has at most
 * `max_cells` cells or every axis has two bins. Sets levels[axis] to the resolution chosen.
 */
Marginal marginal_within(const Resolutions *resolutions, const int *features, int axis_count,
                         double max_cells, int *levels);
