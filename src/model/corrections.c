#include "model/corrections.h"

#include <math.h>

#include "base/common.h"
#include "model/chances.h"

#define SWEEPS 4
#define MAX_TILT 2.0

void scale_shares(Model *model, double *const *factors)
{
    Network *network = &model->network;
    NodeChances *chances = chances_open(network);
    double **targets = ALLOCATE(double *, network->node_count);
    for (int i = 0; i < network->node_count; i++) {
        const NetworkNode *node = &network->nodes[i];
        if (node->feature == HIDDEN_NODE || !factors[node->feature])
            continue;
        targets[i] = chances_shares(chances, i);
        for (int mode = 0; mode < node->size; mode++)
            targets[i][mode] *= factors[node->feature][mode];
    }
    for (int step = 0; step < SWEEPS * network->node_count; step++)
        if (targets[step % network->node_count])
            chances_rake(chances, step % network->node_count, targets[step % network->node_count]);
    chances_close(chances, network);
}

static double *feature_shares(Model *model, int feature)
{
    int node = 0;
    while (model->network.nodes[node].feature != feature)
        node++;
    NodeChances *chances = chances_open(&model->network);
    double *shares = chances_shares(chances, node);
    chances_close(chances, &model->network);
    return shares;
}

/* Favours the counts above `usual`, the largest of them all alike. Returns the mean of those not 0.
 */
static double tilt_counts(const Domain *domain, const double *shares, double tilt, double usual,
                          double *factors)
{
    double before = 0, after = 0, sum = 0;
    for (int mode = 0; mode < domain->ordered_count; mode++) {
        double count = mode_middle(&domain->modes[mode]);
        if (count == 0)
            continue;
        factors[mode] = exp(tilt * count / (count + usual));
        before += shares[mode];
        after += shares[mode] * factors[mode];
        sum += shares[mode] * factors[mode] * count;
    }
    for (int mode = 0; after > 0 && mode < domain->ordered_count; mode++)
        if (mode_middle(&domain->modes[mode]) != 0)
            factors[mode] *= before / after;
    return after > 0 ? sum / after : 1;
}

/* Multiplies the share of the counts that are not 0, as far as the zeros can make up for it. */
static void scale_nonzero(const Domain *domain, const double *shares, double factor,
                          double *factors)
{
    double zeros = 0;
    for (int mode = 0; mode < domain->ordered_count; mode++)
        zeros += mode_middle(&domain->modes[mode]) == 0 ? shares[mode] : 0;
    double new_zeros = fmax(1 - factor * (1 - zeros), zeros / 2);
    for (int mode = 0; zeros > 0 && zeros < 1 && mode < domain->ordered_count; mode++)
        factors[mode] *= mode_middle(&domain->modes[mode]) == 0 ? new_zeros / zeros
                                                                : (1 - new_zeros) / (1 - zeros);
}

void scale_mean(Model *model, int feature, double factor)
{
    double **factors = ALLOCATE(double *, model->schema.feature_count);
    for (int i = 0; i < model->schema.feature_count; i++) {
        factors[i] = ALLOCATE(double, model->domains[i].mode_count);
        for (int mode = 0; mode < model->domains[i].mode_count; mode++)
            factors[i][mode] = 1;
    }
    const Domain *domain = &model->domains[feature];
    double *shares = feature_shares(model, feature), low = -MAX_TILT, high = MAX_TILT;
    double mean = tilt_counts(domain, shares, 0, 1, factors[feature]);
    for (int halving = 0; halving < 20; halving++) {
        double tilt = (low + high) / 2;
        *(tilt_counts(domain, shares, tilt, 2 * mean, factors[feature]) < factor * mean ? &low
                                                                                        : &high) =
            tilt;
    }
    /* Where nearly every count is 0 or 1, a tilt can do little. */
    double reached = tilt_counts(domain, shares, low, 2 * mean, factors[feature]);
    scale_nonzero(domain, shares, factor * mean / reached, factors[feature]);
    scale_shares(model, factors);
}
