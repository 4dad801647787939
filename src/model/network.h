/*
 * The distribution over modes that every method ends in: a Bayesian network with integer weights.
 * A generator gives one hidden node, its latent point, as the parent of every feature. A graphical
 * model gives the conditionals of its junction tree.
 */
#pragma once

#include "base/bytes.h"

#define HIDDEN_NODE (-1)
#define MAX_PARENTS 12
#define MAX_STATES 65536

typedef struct Node {
    int feature; /* or HIDDEN_NODE */
    int size;    /* states; for a feature, its modes */
    int parent_count;
    /* Earlier nodes, ascending. All but the last are parents of the last, so conditioning is exact.
     */
    int parents[MAX_PARENTS];
    /* [parents' states, the last fastest][size]. Relative within a row; no row is all zero. */
    uint16_t *weights;
} Node;

typedef struct Network {
    Node *nodes; /* each feature exactly once */
    int node_count;
} Network;

/* Fills one row of weights from non-negative masses. Zero stays zero, unless all are. */
void quantise_weights(uint16_t *weights, const float *masses, int size);

void network_write(Writer *writer, const Network *network);
Network network_read(Reader *reader);
