#include "methods/graphical/export.h"

#include "base/common.h"

/* The feature's bins, given those of its parents. `node_of` has the nodes of earlier features. */
static NetworkNode clique_node(const Graphical *model, int feature, const int *node_of)
{
    const Junction *junction = &model->junction;
    const Clique *clique = &model->field->cliques[feature];
    NetworkNode node = {.feature = feature, .size = clique->axis.size};
    Scope parents = {0};
    for (int position = 0; position < junction->positions[feature]; position++) {
        int earlier = junction->order[position];
        if (scope_find(&junction->parents[feature], earlier) >= 0) {
            node.parents[node.parent_count++] = node_of[earlier];
            parents.axes[parents.count++] = junction->axes[earlier];
        }
    }
    size_t rows = (size_t)scope_cells(&parents);
    int *clique_rows = map_cells(&parents, &junction->parents[feature]);
    node.weights = ALLOCATE(uint16_t, rows * node.size);
    for (size_t row = 0; row < rows; row++)
        quantise_weights(node.weights + row * node.size,
                         clique->table + clique_rows[row] * clique->width, node.size);
    deallocate(clique_rows);
    return node;
}

/* The feature's modes, given the hidden node of its bins. */
static NetworkNode modes_node(const Graphical *model, Axis axis, int bins_node)
{
    int size = model->log->domains[axis.feature].mode_count;
    NetworkNode node = {axis.feature, size, 1, {bins_node}, ALLOCATE(uint16_t, axis.size * size)};
    for (int bin = 0; bin < axis.size; bin++) {
        float masses[MAX_MODES];
        for (int mode = 0; mode < size; mode++)
            masses[mode] = axis_bin(axis, mode) == bin ? model->log->shares[axis.feature][mode] : 0;
        quantise_weights(node.weights + bin * size, masses, size);
    }
    return node;
}

Network graphical_network(const Graphical *model)
{
    const Junction *junction = &model->junction;
    Network network = {ALLOCATE(NetworkNode, 2 * junction->feature_count)};
    int *node_of = ALLOCATE(int, junction->feature_count);
    for (int position = 0; position < junction->feature_count; position++) {
        check_cancel();
        int feature = junction->order[position];
        int node = node_of[feature] = network.node_count++;
        network.nodes[node] = clique_node(model, feature, node_of);
        if (junction->axes[feature].size < model->log->domains[feature].mode_count) {
            network.nodes[node].feature = HIDDEN_NODE;
            network.nodes[network.node_count++] = modes_node(model, junction->axes[feature], node);
        }
    }
    return network;
}
