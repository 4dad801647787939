#include "model/chances.h"

#include "base/common.h"
#include "model/schema.h"

static size_t row_of(const NodeChances *node, size_t parent_cell)
{
    return node->row_in ? (size_t)node->row_in[parent_cell] : parent_cell;
}

/* Multiplies a row by the factors, and returns the sum that it then had to be divided by. */
static double scale_row(float *cells, const double *factors, int size)
{
    double total = 0;
    for (int state = 0; state < size; state++)
        total += cells[state] * factors[state];
    for (int state = 0; total > 0 && state < size; state++)
        cells[state] = (float)(cells[state] * factors[state] / total);
    return total;
}

NodeChances *chances_open(const Network *network)
{
    NodeChances *nodes = ALLOCATE(NodeChances, network->node_count);
    for (int i = 0; i < network->node_count; i++) {
        const NetworkNode *node = &network->nodes[i];
        size_t rows = node_rows(network, node);
        nodes[i] = (NodeChances){rows, node->size, ALLOCATE(float, rows * node->size), NONE};
        if (node->parent_count > 0) {
            nodes[i].parent = node->parents[node->parent_count - 1];
            nodes[i].row_in = rows_by_parent_cell(network, node);
        }
        for (size_t first = 0; first < rows * node->size; first += node->size) {
            double total = 0;
            for (size_t cell = first; cell < first + node->size; cell++)
                total += node->weights[cell];
            for (size_t cell = first; cell < first + node->size; cell++)
                nodes[i].cells[cell] = (float)(node->weights[cell] / total);
        }
    }
    return nodes;
}

void chances_set_row(NodeChances *node, size_t row, const double *masses)
{
    float *cells = node->cells + row * node->size;
    for (int state = 0; state < node->size; state++)
        cells[state] = 1;
    scale_row(cells, masses, node->size);
}

/* The probability of each of a node's rows. */
static double *row_masses(const NodeChances *nodes, const NodeChances *node)
{
    double *masses = ALLOCATE(double, node->rows);
    if (node->parent == NONE) {
        masses[0] = 1;
        return masses;
    }
    const NodeChances *parent = &nodes[node->parent];
    double *above = row_masses(nodes, parent);
    for (size_t row = 0, cell = 0; row < parent->rows; row++)
        for (int state = 0; state < parent->size; state++, cell++)
            masses[row_of(node, cell)] += above[row] * parent->cells[cell];
    deallocate(above);
    return masses;
}

double *chances_shares(const NodeChances *nodes, int index)
{
    check_cancel();
    const NodeChances *node = &nodes[index];
    double *masses = row_masses(nodes, node), *shares = ALLOCATE(double, node->size);
    for (size_t row = 0; row < node->rows; row++)
        for (int state = 0; state < node->size; state++)
            shares[state] += masses[row] * node->cells[row * node->size + state];
    deallocate(masses);
    return shares;
}

/* What a row gains or loses in all is passed on to the cells of its parent, and so to the root. */
void chances_rake(NodeChances *nodes, int index, const double *shares)
{
    NodeChances *node = &nodes[index];
    double *factors = chances_shares(nodes, index), *gains = ALLOCATE(double, node->rows);
    for (int state = 0; state < node->size; state++)
        factors[state] = factors[state] > 0 ? shares[state] / factors[state] : 0;
    for (size_t row = 0; row < node->rows; row++)
        gains[row] = scale_row(node->cells + row * node->size, factors, node->size);
    for (; node->parent != NONE; node = &nodes[node->parent]) {
        NodeChances *parent = &nodes[node->parent];
        double *passed = ALLOCATE(double, parent->rows);
        REALLOCATE(factors, parent->size);
        for (size_t row = 0; row < parent->rows; row++) {
            for (int state = 0; state < parent->size; state++)
                factors[state] = gains[row_of(node, row * parent->size + state)];
            passed[row] = scale_row(parent->cells + row * parent->size, factors, parent->size);
        }
        deallocate(gains);
        gains = passed;
    }
    deallocate(gains);
    deallocate(factors);
}

void chances_close(NodeChances *nodes, Network *network)
{
    for (int i = 0; i < network->node_count; i++) {
        size_t cells = nodes[i].rows * nodes[i].size;
        uint16_t *weights = network->nodes[i].weights = ALLOCATE(uint16_t, cells);
        for (size_t first = 0; first < cells; first += nodes[i].size)
            quantise_weights(weights + first, nodes[i].cells + first, nodes[i].size);
        deallocate(nodes[i].cells);
        deallocate(nodes[i].row_in);
    }
    deallocate(nodes);
}
