/* Measures, round by round, the marginals that the mixture fits worst. */
#pragma once

#include "methods/dpctgan/tables.h"

typedef struct Rounds Rounds;

/* The factor by which the limits on a fit's size rise, for the budget that is left. */
double fit_effort(const Training *training);

/* Will spend all that the curator has left, into the log. Keeps `random`. */
Rounds *rounds_new(const Training *training, const Resolutions *resolutions, TablesTerm *tables,
                   Random *random);

/*
 * Takes the measurements that are due at this progress, and the last ones at 1. The mixture must be
 * evaluated. Sets of four or more features are tried in proportion to each one's positive
 * `attention`.
 */
void rounds_advance(Rounds *rounds, double progress, const float *attention);
