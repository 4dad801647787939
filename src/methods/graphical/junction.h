/*
 * The shape of a graphical model: a junction tree with one clique per feature, made of the feature
 * and its parents. Parents come earlier in the order, and those of a feature all lie in the clique
 * of the latest of them. A feature enters each clique only as finely as some marginal needs it.
 */
#pragma once

#include "methods/graphical/scope.h"

/* A clique's rows are padded to a multiple of this many floats. */
#define LANES 8
/* Once every parent is at its finest, as a Network needs, cliques may be this much larger. */
#define STORED_CELLS_PER_CELL 6

typedef struct Junction {
    int feature_count;
    int *order;     /* features, the root first */
    int *positions; /* of each feature in the order */
    Axis *axes;     /* each feature at the finest resolution in use */
    Scope *parents; /* by feature */
} Junction;

static inline int padded(int size)
{
    return (size + LANES - 1) / LANES * LANES;
}

/* Independent features, at these resolutions. */
Junction junction_new(const Axis *axes, int feature_count);

/* The feature whose clique must hold this scope, or the root if the scope is empty. */
int junction_home(const Junction *junction, const Scope *scope);

/* The cells that the tree would have with one more marginal. Infinite past MAX_PARENTS. */
double junction_size_with(const Junction *junction, const Marginal *marginal);
double junction_size(const Junction *junction);

/* Grows the cliques until one holds the marginal. Its junction_size_with must be finite. */
void junction_add(Junction *junction, const Marginal *marginal);

/* Changes the order, if a greedy search finds a smaller tree for the marginals added so far. */
void junction_shrink(Junction *junction, const Marginal *marginals, int marginal_count);
