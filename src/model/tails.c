#include "model/tails.h"

#include <math.h>

#include "base/common.h"

/* How far the largest parents go on in the way that large ones differ from the rest. */
#define TREND 0.3F

static bool is_mixture(const Network *network)
{
    for (int i = 1; i < network->node_count; i++)
        if (network->nodes[i].parent_count != 1 || network->nodes[i].parents[0] != 0)
            return false;
    return network->nodes[0].feature == HIDDEN_NODE;
}

/* [point][mode] */
static float *joint_masses(const NetworkNode *points, const NetworkNode *node)
{
    float *joint = ALLOCATE(float, (size_t)points->size * node->size);
    for (int point = 0; point < points->size; point++) {
        const uint16_t *weights = node->weights + point * node->size;
        float total = 0;
        for (int mode = 0; mode < node->size; mode++)
            total += (float)weights[mode];
        for (int mode = 0; mode < node->size; mode++)
            joint[point * node->size + mode] =
                (float)points->weights[point] * (float)weights[mode] / total;
    }
    return joint;
}

static float sum_of(const float *masses, int first, int end)
{
    float sum = 0;
    for (int i = first; i < end; i++)
        sum += masses[i];
    return sum;
}

void extend_upper_tail(Model *model, int feature, double least_rows)
{
    const Domain *domain = &model->domains[feature];
    int end = domain->ordered_count, tail = end;
    for (double rows = 0;
         tail > 2 && (rows += fmax(domain->modes[tail - 1].count, 0)) < least_rows;)
        tail--;
    int shoulder = tail;
    for (double rows = 0; shoulder > 1 && rows < least_rows;)
        rows += fmax(domain->modes[--shoulder].count, 0);
    if (tail == end || !is_mixture(&model->network))
        return;

    NetworkNode *points = model->network.nodes, *node = points;
    while (node->feature != feature)
        node++;
    float *joint = joint_masses(points, node), *shares = ALLOCATE(float, node->size);
    for (int cell = 0; cell < points->size * node->size; cell++)
        shares[cell % node->size] += joint[cell];
    float *likenesses = ALLOCATE(float, points->size), *totals = ALLOCATE(float, points->size);
    for (int point = 0; point < points->size; point++) {
        const float *masses = joint + point * node->size;
        float large = sum_of(masses, shoulder, end);
        likenesses[point] = large * powf(large / (sum_of(masses, 1, end) + 1e-20F), TREND);
    }
    float below = sum_of(likenesses, 0, points->size);
    for (int point = 0; below > 0 && point < points->size; point++) {
        float *masses = joint + point * node->size;
        for (int mode = tail; mode < end; mode++)
            masses[mode] = likenesses[point] / below * shares[mode];
        totals[point] = sum_of(masses, 0, node->size);
        quantise_weights(node->weights + point * node->size, masses, node->size);
    }
    if (below > 0)
        quantise_weights(points->weights, totals, points->size);
    deallocate(joint);
}
