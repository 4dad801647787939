/* Cuts a set of vectors into small clusters that lie close together, as a k-d tree does. */
#pragma once

#include "base/blas.h"

typedef struct Cluster {
    int capacity;
    Matrix vectors;  /* copies */
    const int *rows; /* where they came from */
    bool has_box;    /* false if the whole set is one cluster */
    float *lowest, *highest;
} Cluster;

Cluster cluster_new(int capacity, int width);

/*
 * Fills in `cluster` and calls `visit` for each in turn, in a random order. The last column, which
 * is a norm, has no say in the cuts.
 */
void for_each_cluster(Matrix vectors, Cluster *cluster, void (*visit)(void *), void *context);
