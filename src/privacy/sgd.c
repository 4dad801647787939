#include "privacy/sgd.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"
#include "privacy/release.h"
#include "privacy/rows.h"

struct SgdState {
    Curator *curator;
    const Critic *critic;
    CriticPass pass;
    float weights[MAX_PASS_ROWS];
    double *total; /* in floats, the rounding of a large batch would outweigh a unit */
};

void add_clipped_gradients(const Critic *critic, CriticPass *pass, bool is_real, float clip,
                           const float *weights, float *sum)
{
    float factors[MAX_PASS_ROWS];
    critic_gradient_norms(critic, pass, factors);
    for (int row = 0; row < pass->row_count; row++) {
        float slope = 1 / (1 + fast_exp(-pass->scores[row])) - (is_real ? 1.F : 0.F);
        /* fmaxf would pass over a norm that is NaN, and leave the row unclipped. */
        factors[row] = isfinite(factors[row])
                           ? weights[row] * slope / fmaxf(clip, fabsf(slope) * factors[row])
                           : 0;
    }
    critic_scale_rows(critic, pass, factors);
    critic_add_gradient(critic, pass, sum);
}

float real_row_weight(const Curator *curator)
{
    return GRADIENT_CLIP / (float)curator_max_rows_per_unit(curator);
}

SgdState *sgd_open(Curator *curator, const Critic *critic)
{
    SgdState *state = ALLOCATE(SgdState, 1);
    *state = (SgdState){curator, critic, critic_pass_new(critic)};
    state->total = ALLOCATE(double, critic->parameter_count);
    for (int row = 0; row < MAX_PASS_ROWS; row++)
        state->weights[row] = real_row_weight(curator);
    return state;
}

static void add_pending_rows(SgdState *state, float clip, float *scratch)
{
    check_cancel();
    int count = state->critic->parameter_count;
    memset(scratch, 0, count * sizeof *scratch);
    critic_evaluate(state->critic, &state->pass);
    add_clipped_gradients(state->critic, &state->pass, true, clip, state->weights, scratch);
    for (int i = 0; i < count; i++)
        state->total[i] += scratch[i];
    state->pass.row_count = 0;
}

void measure_gradient(SgdState *state, float clip, float *sum)
{
    const CodedRows *rows = curator_coded_rows(state->curator);
    CriticPass *pass = &state->pass;
    int count = state->critic->parameter_count;
    memset(state->total, 0, count * sizeof *state->total);
    Batch batch = draw_batch(state->curator);
    for (size_t i = 0; i < batch.count; i++) {
        size_t unit = batch.units[i];
        for (size_t row = unit_start(rows, unit); row < unit_start(rows, unit + 1); row++) {
            uint8_t *modes = pass->modes + pass->row_count * rows->feature_count;
            for (int feature = 0; feature < rows->feature_count; feature++)
                modes[feature] = rows->modes[feature][row];
            if (++pass->row_count == MAX_PASS_ROWS)
                add_pending_rows(state, clip, sum);
        }
    }
    add_pending_rows(state, clip, sum);
    release_gradient(state->curator, state->total, count);
    for (int i = 0; i < count; i++)
        sum[i] = (float)state->total[i];
}
