/*
 * The distance between rows. It is Euclidean: a number adds its weighted difference, and a category
 * adds its weight when it differs. A missing or infinite number lies at the real median, one step
 * of its weight away from every finite one.
 */
#pragma once

#include "metrics/table.h"

/* The coordinates of vectors are 0, or stay where their squares are normal floats. */
#define SMALLEST_COORDINATE 1e-15
#define LARGEST_COORDINATE 1e15

typedef struct DistanceSettings {
    const double *weights; /* [column], NAN for inverse entropy; NULL for all of them */
    bool unscaled;         /* numbers keep their units, instead of spanning 1 in the real rows */
} DistanceSettings;

typedef struct Space Space;

/* NULL if no column has any weight. */
Space *space_open(const Table *real, DistanceSettings settings);

/* Positive unless the rows agree in every weighted column. */
double squared_distance(const Space *space, const double *first, const double *second);

/* No two rows that differ have a smaller squared distance. */
double space_least_distance(const Space *space);

/* Equal for rows at distance 0. */
uint64_t space_hash(const Space *space, const double *row);

/*
 * A row as a short vector. Rounding apart, two vectors are never further apart than their rows, and
 * mostly as far: categories share a few corners of a simplex, instead of having an axis each.
 */
int space_dimensions(const Space *space);
void space_embed(const Space *space, const double *row, float *vector);
