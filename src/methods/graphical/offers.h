/* The marginals among which the exponential mechanism picks, each with the model's estimate. */
#pragma once

#include "methods/graphical/graphical.h"

/* Past this many features, there are too many pairs to weigh them all at every choice. */
#define WIDE_TABLE 64

typedef struct SealedEntry SealedEntry;

typedef struct Offers {
    Graphical *model;
    double target_weight; /* of a marginal that holds the target */
    int pair_sizes;       /* at how many resolutions each pair is offered */

    /* Terms for what is offered next. */
    double noise;     /* of the measurement that a pick would get */
    double max_cells; /* of one marginal */
    double max_model_size;
    /* How many more marginals may be counted. Those counted before can always be offered. */
    double allowance;

    Marginal *marginals;
    Candidate *candidates;
    int count, capacity;

    /* A hash table of all that was ever offered. */
    SealedEntry *sealed;
    int sealed_count, sealed_slots;
} Offers;

/* Withdraws all offers, and sets the noise and the cells that suit a measurement at this cost. */
void offers_restart(Offers *offers, double cost);

/* These need a fitted model. */
void offer_single(Offers *offers, int feature);
void offer_pairs(Offers *offers, int feature, const int *partners, int partner_count);
/* Joins a measured pair, coarsened to at most `pair_cells`, with each of the other features. */
void offer_triples(Offers *offers, int term, double pair_cells, const int *thirds, int third_count);

/* Measures offers and records the results. They have been admitted as these terms. */
void measure_offers(Offers *offers, const int *chosen, const int *terms, int count, double cost);

/* The features with more than one mode, or feature 0 if there is none. Returns their number. */
int list_varying(const Training *training, int *features);
