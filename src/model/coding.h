/* Sorting scalars into a few codes, coarse enough for noisy counts to tell them apart. */
#pragma once

#include <stdbool.h>

#define MAX_CODES 64

typedef struct Coding {
    bool is_labels; /* else `values` are the upper ends of ranges */
    int count;
    double *values; /* ascending */
} Coding;

/* From 0 to `count`, which stands for all greater numbers or all other labels. NaN stays NaN. */
double coding_code(const Coding *coding, double scalar);

typedef struct Weighted {
    double value, weight;
} Weighted;

/*
 * At most `codes` codes that suit a sample, which must be no secret, and which this reorders.
 * `information` is the share of it that lies outside the commonest code.
 */
Coding choose_coding(Weighted *sample, int size, bool is_labels, int codes, double *information);
