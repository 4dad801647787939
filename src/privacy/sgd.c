#include "privacy/sgd.h"

#include <math.h>

#include "base/common.h"
#include "privacy/release.h"
#include "privacy/rows.h"

struct Sgd {
    Curator *curator;
    SgdNetwork network;
    uint8_t *pending_modes; /* [row][feature] */
    int pending_rows;
    double *total; /* in floats, the rounding of a large batch would outweigh a unit */
};

float clip_factor(float norm, float clip)
{
    /* fmaxf would pass over a norm that is NaN, and leave the row unclipped. */
    return isfinite(norm) ? 1 / fmaxf(clip, norm) : 0;
}

float real_row_weight(const Curator *curator)
{
    return GRADIENT_CLIP / (float)curator_max_rows_per_unit(curator);
}

Sgd *sgd_open(Curator *curator, SgdNetwork network)
{
    Sgd *sgd = ALLOCATE(Sgd, 1);
    *sgd = (Sgd){
        .curator = curator,
        .network = network,
        .pending_modes = allocate(SGD_PASS_ROWS, curator_coded_rows(curator)->feature_count),
        .total = ALLOCATE(double, network.parameter_count),
    };
    return sgd;
}

static void add_pending_rows(Sgd *sgd, float clip, float *scratch)
{
    check_cancel();
    const SgdNetwork *network = &sgd->network;
    float norms[SGD_PASS_ROWS], factors[SGD_PASS_ROWS], weight = real_row_weight(sgd->curator);
    network->gradient_norms(network->state, sgd->pending_modes, sgd->pending_rows, norms);
    for (int row = 0; row < sgd->pending_rows; row++)
        factors[row] = weight * clip_factor(norms[row], clip);

    memset(scratch, 0, network->parameter_count * sizeof *scratch);
    network->add_gradients(network->state, factors, scratch);
    for (int i = 0; i < network->parameter_count; i++)
        sgd->total[i] += scratch[i];
    sgd->pending_rows = 0;
}

void measure_gradient(Sgd *sgd, float clip, float *sum)
{
    const CodedRows *rows = curator_coded_rows(sgd->curator);
    int count = sgd->network.parameter_count;
    memset(sgd->total, 0, count * sizeof *sgd->total);
    Batch batch = draw_batch(sgd->curator);
    for (size_t i = 0; i < batch.count; i++) {
        size_t unit = batch.units[i];
        for (size_t row = unit_start(rows, unit); row < unit_start(rows, unit + 1); row++) {
            uint8_t *modes = sgd->pending_modes + sgd->pending_rows * rows->feature_count;
            for (int feature = 0; feature < rows->feature_count; feature++)
                modes[feature] = rows->modes[feature][row];
            if (++sgd->pending_rows == SGD_PASS_ROWS)
                add_pending_rows(sgd, clip, sum);
        }
    }
    add_pending_rows(sgd, clip, sum);
    release_gradient(sgd->curator, sgd->total, count);
    for (int i = 0; i < count; i++)
        sum[i] = (float)sgd->total[i];
}
