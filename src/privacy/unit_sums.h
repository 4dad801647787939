/*
 * Gaussian mechanism on a sum of vectors, one from each unit. Each unit's vector is clipped to a
 * length of 1, which is then the sensitivity, however many rows went into it. A unit that spreads
 * over many cells so counts for more in all than under a cap on its rows.
 */
#pragma once

#include "privacy/curator.h"

typedef struct UnitSums UnitSums;

UnitSums *unit_sums_open(int size);

/* Adds to the vector of the unit in hand. An index outside the size, or a NaN, adds nothing. */
void unit_sums_add(UnitSums *sums, int index, double amount);
void unit_sums_end_unit(UnitSums *sums);

typedef struct NoisySums {
    double *values;
    double deviation; /* of the noise on each */
} NoisySums;

/* Ends the last unit, and frees the sums. */
NoisySums unit_sums_release(UnitSums *sums, Curator *curator, const char *purpose, double cost);
