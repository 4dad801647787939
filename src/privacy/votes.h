/*
 * PATE (Papernot et al., 2018): teachers on disjoint parts of the units vote on generated rows, and
 * only noisy totals leave. A teacher is a nearest-neighbour rule. It calls a row real if one of its
 * own rows is more similar to it than a bar. It has no state and no randomness, and works in whole
 * numbers, so a unit changes its own teacher's votes and nothing else, whatever the ballot says.
 * The cost does not depend on how well teachers agree.
 */
#pragma once

#include "nn/layout.h"
#include "privacy/curator.h"

#define BALLOT_QUERIES 256
/* A teacher with more rows uses the last bar. */
#define BAR_COUNT 24
#define FULL_VOTE 64

typedef int16_t PerQuery[BALLOT_QUERIES];

/* All of it is public. */
typedef struct Ballot {
    int query_count;
    Layout layout;
    PerQuery *similarities;   /* [mode]; a row's similarity is the sum over its modes */
    PerQuery bars[BAR_COUNT]; /* [the teacher's rows - 1] */
    /* The vote of a teacher that is level with its bar. Others vote plus or minus FULL_VOTE. */
    PerQuery tie_votes[BAR_COUNT];
} Ballot;

/* Of one row of a [feature][row] table to each query. */
void row_similarities(const Ballot *ballot, uint8_t *const *modes, size_t row, PerQuery sums);

typedef struct Teachers Teachers;

/* Deals each unit to one of `part_count` parts. The first `teacher_count` parts get a teacher. */
Teachers *teachers_open(Curator *curator, int part_count, int teacher_count);

/*
 * For each query, half of the votes for "real" less half of those against, with noise of
 * sqrt(query_count / cost). A teacher without rows abstains.
 */
void measure_votes(const Teachers *teachers, const Ballot *ballot, double cost, double *margins);
