/* The marginals that a graphical model could hold next, each with the counts that it gives them. */
#pragma once

#include "marginals/selection.h"
#include "methods/graphical/graphical.h"

/* Past this many features, there are too many pairs to weigh them all at every choice. */
#define WIDE_TABLE 64

typedef struct Candidates {
    Graphical *model;
    Selection selection;
    int pair_sizes; /* at how many resolutions each pair is a candidate */

    /* Limits on what is added next. */
    double max_cells;
    double max_model_size;
    double max_known; /* past this many, only marginals that were candidates before are added */
} Candidates;

Candidates candidates_new(Graphical *model, double target_weight, int pair_sizes);

/* Withdraws all, and sets the cells that suit a measurement at this cost. */
void candidates_restart(Candidates *candidates, double cost);

bool candidate_fits(const Candidates *candidates, const Marginal *marginal);

/* These need a fitted model. */
void add_single(Candidates *candidates, int feature);
void add_pairs(Candidates *candidates, int feature, const int *partners, int partner_count);
/* Joins a measured pair, coarsened to at most `pair_cells`, with each of the other features. */
void add_triples(Candidates *candidates, int term, double pair_cells, const int *thirds,
                 int third_count);
