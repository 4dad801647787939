/* Holds the mixture to the log's marginals of several features, by their weighted squared error. */
#pragma once

#include "marginals/log.h"
#include "methods/gan/mixture.h"

typedef struct TablesTerm TablesTerm;

TablesTerm *tables_term_new(const Mixture *mixture, const MarginalLog *log,
                            const Resolutions *resolutions);

/* Takes in what was added to the log, as if no count's noise were less than `blur`. */
void tables_update(TablesTerm *term, double blur);

/* The counts that the mixture, as last evaluated, gives each marginal. */
float **tables_estimate(TablesTerm *term, const Marginal *marginals, int count);

/* Ends training: takes from each point what little it still gives to cells that are empty. */
void tables_clear_empty_cells(TablesTerm *term, Mixture *mixture);

/* The variance by which a fit should weigh a noisy count. */
double fitting_variance(double count, double variance);

LossTerm tables_loss(TablesTerm *term);
