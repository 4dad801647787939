#include "model/network.h"

#include <math.h>

#include "base/common.h"

#define MAX_NODES 16384
#define STORED_HIDDEN_NODE UINT32_MAX

void quantise_weights(uint16_t *weights, const float *masses, int size)
{
    float largest = 0;
    for (int state = 0; state < size; state++)
        if (masses[state] > largest && isfinite(masses[state]))
            largest = masses[state];
    for (int state = 0; state < size; state++) {
        double share = largest > 0 ? (double)masses[state] / largest : 1;
        weights[state] = share > 0 ? (uint16_t)lrint(LESSER(share, 1) * UINT16_MAX) : 0;
    }
}

size_t node_rows(const Network *network, const NetworkNode *node)
{
    size_t rows = 1;
    for (int i = 0; i < node->parent_count; i++)
        rows *= network->nodes[node->parents[i]].size;
    return rows;
}

int *rows_by_parent_cell(const Network *network, const NetworkNode *node)
{
    int last = node->parents[node->parent_count - 1];
    const NetworkNode *parent = &network->nodes[last];
    size_t cells = node_rows(network, parent) * parent->size;
    if (node_rows(network, node) == cells)
        return NULL;
    int *rows = ALLOCATE(int, cells), *states = ALLOCATE(int, network->node_count);
    for (size_t cell = 0; cell < cells; cell++) {
        size_t rest = cell / parent->size;
        states[last] = (int)(cell % parent->size);
        for (int i = parent->parent_count - 1; i >= 0; i--) {
            int above = parent->parents[i];
            states[above] = (int)(rest % network->nodes[above].size);
            rest /= network->nodes[above].size;
        }
        for (int i = 0; i < node->parent_count; i++) {
            int above = node->parents[i];
            rows[cell] = rows[cell] * network->nodes[above].size + states[above];
        }
    }
    deallocate(states);
    return rows;
}

void network_write(Writer *writer, const Network *network)
{
    write_unsigned(writer, network->node_count, 4);
    for (const NetworkNode *node = network->nodes; node < network->nodes + network->node_count;
         node++) {
        write_unsigned(writer, (uint32_t)node->feature, 4);
        write_unsigned(writer, node->size, 4);
        write_unsigned(writer, node->parent_count, 4);
        for (int i = 0; i < node->parent_count; i++)
            write_unsigned(writer, node->parents[i], 4);

        size_t count = node_rows(network, node) * node->size;
        uint8_t *bytes = allocate(count, 2);
        for (size_t i = 0; i < count; i++) {
            bytes[2 * i] = (uint8_t)node->weights[i];
            bytes[2 * i + 1] = node->weights[i] >> 8;
        }
        write_bytes(writer, bytes, 2 * count);
        deallocate(bytes);
    }
}

static bool has_parent(const NetworkNode *node, int parent)
{
    for (int i = 0; i < node->parent_count; i++)
        if (node->parents[i] == parent)
            return true;
    return false;
}

/* `network` holds the nodes before this one. */
static void read_parents(Reader *reader, const Network *network, NetworkNode *node)
{
    node->parent_count = read_count(reader, MAX_PARENTS);
    size_t weight_count = node->size;
    for (int i = 0; i < node->parent_count; i++) {
        int64_t parent = (int64_t)read_unsigned(reader, 4);
        require_intact(parent < network->node_count && (i == 0 || parent > node->parents[i - 1]),
                       "a node's parents are out of order");
        node->parents[i] = (int)parent;
        weight_count *= network->nodes[parent].size;
        require_intact(weight_count <= reader->remaining, "a node is too large");
    }
    for (int i = 0; i + 1 < node->parent_count; i++)
        require_intact(
            has_parent(&network->nodes[node->parents[node->parent_count - 1]], node->parents[i]),
            "its network is not a junction tree");
}

static uint16_t *read_weights(Reader *reader, size_t rows, int size)
{
    const uint8_t *bytes = read_bytes(reader, 2 * rows * size);
    uint16_t *weights = reallocate(NULL, rows * size, sizeof *weights);
    for (size_t row = 0; row < rows; row++) {
        uint16_t any = 0;
        for (size_t i = row * size; i < (row + 1) * size; i++)
            any |= weights[i] = (uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8);
        require_intact(any, "a row of weights is all zero");
    }
    return weights;
}

Network network_read(Reader *reader)
{
    int count = read_count(reader, MAX_NODES);
    Network network = {ALLOCATE(NetworkNode, count), 0};
    for (; network.node_count < count; network.node_count++) {
        check_cancel();
        NetworkNode *node = &network.nodes[network.node_count];
        uint64_t feature = read_unsigned(reader, 4);
        require_intact(feature == STORED_HIDDEN_NODE || feature < MAX_NODES,
                       "a node has no feature");
        node->feature = feature == STORED_HIDDEN_NODE ? HIDDEN_NODE : (int)feature;
        node->size = read_count(reader, MAX_STATES);
        require_intact(node->size > 0, "a node has no states");
        read_parents(reader, &network, node);
        node->weights = read_weights(reader, node_rows(&network, node), node->size);
    }
    return network;
}
