#include "base/common.h"
#include "methods/method.h"

/* Draws each feature on its own, from the domain stage's noisy counts. */
static void fit(const Training *training, Model *model)
{
    NetworkNode *nodes = ALLOCATE(NetworkNode, training->feature_count);
    for (int feature = 0; feature < training->feature_count; feature++) {
        const Domain *domain = &training->domains[feature];
        nodes[feature] = (NetworkNode){.feature = feature, .size = domain->mode_count};
        nodes[feature].weights = ALLOCATE(uint16_t, domain->mode_count);
        for (int mode = 0; mode < domain->mode_count; mode++)
            nodes[feature].weights[mode] =
                CLAMP(domain->modes[mode].count / training->rows * UINT16_MAX, 1, UINT16_MAX);
    }
    model->network = (Network){nodes, training->feature_count};
}

const Method DPCTGAN = {.name = "dpctgan", .is_private = true, .fit = fit};
