/* A network's tables as probabilities, which can be changed and then stored again. */
#pragma once

#include "model/network.h"

typedef struct NodeChances {
    size_t rows;
    int size;
    float *cells; /* [row][state]. Each row sums to 1. */
    int parent;   /* its last one, or NONE */
    int *row_in;  /* see rows_by_parent_cell */
} NodeChances;

/* One for each node. */
NodeChances *chances_open(const Network *network);

/* Sets a row in proportion to the masses, of which some must be positive. */
void chances_set_row(NodeChances *node, size_t row, const double *masses);

/* The probability of each state of a node. */
double *chances_shares(const NodeChances *nodes, int node);

/*
 * One step of iterative proportional fitting: gives the node's states these shares, and keeps the
 * distribution of all other nodes given that one.
 */
void chances_rake(NodeChances *nodes, int node, const double *shares);

/* Gives the network new weights, and frees the chances. */
void chances_close(NodeChances *nodes, Network *network);
