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

typedef struct NetworkNode {
    int feature; /* or HIDDEN_NODE */
    int size;    /* states; for a feature, its modes */
    int parent_count;
    /* Earlier nodes, ascending. For exact conditioning, the others are parents of the last. */
    int parents[MAX_PARENTS];
    /* [parents' states, the last fastest][size]. Relative within a row; no row is all zero. */
    uint16_t *weights;
} NetworkNode;

typedef struct Network {
    NetworkNode *nodes; /* each feature exactly once */
    int node_count;
} Network;

/* How many combinations of states the node's parents have. */
size_t node_rows(const Network *network, const NetworkNode *node);

/*
 * The node's other parents are parents of its last, so each cell of that one's table picks one of
 * its rows. NULL where the two numbers are equal.
 */
int *rows_by_parent_cell(const Network *network, const NetworkNode *node);

/*
 * Fills one row of weights from non-negative masses. Zero stays zero, unless all are; so does a
 * mass under 2^-17 of the largest.
 */
void quantise_weights(uint16_t *weights, const float *masses, int size);

void network_write(Writer *writer, const Network *network);
Network network_read(Reader *reader);
