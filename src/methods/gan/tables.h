/* Holds the mixture to noisy marginals, by their inverse-variance weighted squared error. */
#pragma once

#include "methods/gan/mixture.h"
#include "methods/marginals/resolutions.h"

/* A marginal, with the place of each axis in its feature's Resolutions. */
typedef struct Table {
    Marginal marginal;
    int levels[MAX_AXES];
} Table;

typedef struct TablesTerm TablesTerm;

TablesTerm *tables_term_new(const Mixture *mixture, const Resolutions *resolutions, double rows);

/* Adds a measurement. Repeats of one table are averaged. */
void tables_add(TablesTerm *term, const Table *table, const double *counts, double variance);

/* Fills each estimates[i] with the counts that the mixture, as last evaluated, gives tables[i]. */
void tables_estimate(TablesTerm *term, const Table *tables, float **estimates, int count);

LossTerm tables_loss(TablesTerm *term);
