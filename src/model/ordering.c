/* Splits the states again and again along the direction in which they differ most. */
#include "model/ordering.h"

#include <math.h>
#include <stdlib.h>

#include "base/common.h"
#include "nn/vectors.h"

#define POWER_ITERATIONS 3
/* No part of a split is smaller than this share, which bounds the depth. */
#define SMALLEST_PART 0.125

typedef struct State {
    int number;
    float weight;
    const float *shares; /* of every mode of every feature */
    float position;      /* along the direction of the latest split */
} State;

typedef struct Splitter {
    const State *first;
    int width;
    float *mean, *direction;
} Splitter;

static int compare_positions(const void *a, const void *b)
{
    const State *first = a, *second = b;
    int order = COMPARE(first->position, second->position);
    return order ? order : first->number - second->number;
}

static void project_states(const Splitter *splitter, State *states, int count)
{
    float centre = dot(splitter->mean, splitter->direction, splitter->width);
    for (State *state = states; state < states + count; state++)
        state->position = dot(state->shares, splitter->direction, splitter->width) - centre;
}

/* Bins in `direction` roughly the first principal component of the states. */
static void find_direction(const Splitter *splitter, State *states, int count)
{
    int width = splitter->width;
    float total = 0;
    for (int i = 0; i < count; i++)
        total += states[i].weight;
    memset(splitter->mean, 0, width * sizeof(float));
    for (int i = 0; i < count; i++)
        add_scaled(splitter->mean, states[i].weight / total, states[i].shares, width);

    memcpy(splitter->direction, states[0].shares, width * sizeof(float));
    add_scaled(splitter->direction, -1, states[count - 1].shares, width);
    for (int iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
        project_states(splitter, states, count);
        float spread = 0;
        for (int i = 0; i < count; i++)
            spread += states[i].weight * fabsf(states[i].position);
        if (spread < 1e-12F)
            return;
        /* The weighted positions sum to zero, so the mean drops out. */
        memset(splitter->direction, 0, width * sizeof(float));
        for (int i = 0; i < count; i++)
            add_scaled(splitter->direction, states[i].weight * states[i].position / spread,
                       states[i].shares, width);
    }
}

static void order_states(const Splitter *splitter, State *states, int count)
{
    if (count < 2)
        return;
    check_cancel();
    find_direction(splitter, states, count);
    /* Start from the side that is nearer to the state before. */
    if (states > splitter->first && dot(states[-1].shares, splitter->direction, splitter->width) >
                                        dot(splitter->mean, splitter->direction, splitter->width))
        for (int i = 0; i < splitter->width; i++)
            splitter->direction[i] = -splitter->direction[i];
    project_states(splitter, states, count);
    qsort(states, count, sizeof *states, compare_positions);

    int smallest = (int)ceil(count * SMALLEST_PART), split = smallest;
    while (split < count - smallest && states[split].position < 0)
        split++;
    order_states(splitter, states, split);
    order_states(splitter, states + split, count - split);
}

static void fill_shares(float *shares, const Network *network, int state)
{
    for (int i = 1; i < network->node_count; i++) {
        const NetworkNode *node = &network->nodes[i];
        const uint16_t *weights = node->weights + (size_t)state * node->size;
        float total = 0;
        for (int mode = 0; mode < node->size; mode++)
            total += weights[mode];
        for (int mode = 0; mode < node->size; mode++)
            *shares++ = weights[mode] / total;
    }
}

static void reorder_rows(uint16_t *weights, size_t row_size, const State *states, int count)
{
    uint16_t *old = duplicate(weights, count * row_size, sizeof *old);
    for (int i = 0; i < count; i++)
        memcpy(weights + i * row_size, old + states[i].number * row_size, row_size * sizeof *old);
    deallocate(old);
}

void order_hidden_states(Network *network)
{
    if (network->node_count < 2 || network->nodes[0].feature != HIDDEN_NODE)
        return;
    int width = 0, count = network->nodes[0].size;
    for (int i = 1; i < network->node_count; i++) {
        if (network->nodes[i].parent_count != 1 || network->nodes[i].parents[0] != 0)
            return;
        width += network->nodes[i].size;
    }

    float *shares = ALLOCATE(float, (size_t)count *width);
    State *states = ALLOCATE(State, count);
    for (int i = 0; i < count; i++) {
        fill_shares(shares + (size_t)i * width, network, i);
        states[i] = (State){i, network->nodes[0].weights[i] + 1.F, shares + (size_t)i * width};
    }
    order_states(&(Splitter){states, width, ALLOCATE(float, width), ALLOCATE(float, width)}, states,
                 count);
    for (int i = 0; i < network->node_count; i++)
        reorder_rows(network->nodes[i].weights, i ? network->nodes[i].size : 1, states, count);
    deallocate(shares);
}
