/* Exact nearest neighbours of a few probe rows among any number of rows, which stream past. */
#pragma once

#include "base/blas.h"
#include "metrics/space.h"
#include "metrics/table.h"

typedef struct Probes {
    const Space *space;
    Table table;       /* in random order: lowering `rows` during a search leaves a fair sample */
    Matrix positions;  /* [dimension][probe] */
    Matrix vectors;    /* each times -2, then a 1 */
    double *norms;     /* squared, less the allowance for rounding */
    KeyTable distinct; /* of space_hash */
    int *identities;   /* each probe's number in `distinct` */
    /* A search halves the probes, down to `fewest`, each time that it has measured this many rows.
     */
    double patience;
    int fewest;
} Probes;

Probes *choose_probes(const Space *space, const Table *table, int limit);

typedef struct Search Search;

Search *search_open(Probes *probes);
void search_add(Search *search, const double *row);
/* Needed before the results are read. */
void search_finish(Search *search);

/* How many of the rows were at distance 0 from the probe. */
int64_t search_matches(const Search *search, int probe);
/* The squared distance to the nearest of all the other rows; infinite if there was none. */
double search_nearest(const Search *search, int probe);
