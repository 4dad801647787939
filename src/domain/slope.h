/* A smooth guess at how the rows lie inside a segment, from the densities on either side of it. */
#pragma once

#include "domain/ranges.h"

typedef struct Slope {
    double low, width;
    double unit;            /* the width of one value: 1 for whole numbers, else 0 */
    double at_low, at_high; /* the density at each end, over the segment's mean density */
} Slope;

Slope slope_of_segment(const RangeTree *tree, int segment);

/* The share of the segment's rows that lie in [low, high]. */
double slope_share(Slope slope, double low, double high);
