#include "methods/gan/critic_loss.h"

#include "base/common.h"
#include "base/simd.h"

_Static_assert(SGD_PASS_ROWS <= MAX_PASS_ROWS, "DP-SGD's rows fit one pass");

typedef struct CriticLoss {
    const Critic *critic;
    CriticPass pass;
    float slopes[MAX_PASS_ROWS]; /* of the loss, by each row's score */
} CriticLoss;

static void find_norms(CriticLoss *loss, bool is_real, float *norms)
{
    critic_gradient_norms(loss->critic, &loss->pass, norms);
    for (int row = 0; row < loss->pass.row_count; row++) {
        loss->slopes[row] = 1 / (1 + fast_exp(-loss->pass.scores[row])) - (is_real ? 1.F : 0.F);
        norms[row] *= fabsf(loss->slopes[row]);
    }
}

static void real_gradient_norms(void *state, const uint8_t *modes, int row_count, float *norms)
{
    CriticLoss *loss = state;
    loss->pass.row_count = row_count;
    memcpy(loss->pass.modes, modes, (size_t)row_count * loss->critic->layout.feature_count);
    critic_evaluate(loss->critic, &loss->pass);
    find_norms(loss, true, norms);
}

static void add_gradients(void *state, const float *factors, float *sum)
{
    CriticLoss *loss = state;
    /* A slope that is not a number must not survive its factor of 0. */
    for (int row = 0; row < loss->pass.row_count; row++)
        loss->slopes[row] = factors[row] == 0 ? 0 : factors[row] * loss->slopes[row];
    critic_scale_rows(loss->critic, &loss->pass, loss->slopes);
    critic_add_gradient(loss->critic, &loss->pass, sum);
}

SgdNetwork critic_on_real_rows(const Critic *critic)
{
    CriticLoss *loss = ALLOCATE(CriticLoss, 1);
    *loss = (CriticLoss){critic, critic_pass_new(critic)};
    return (SgdNetwork){loss, critic->parameter_count, real_gradient_norms, add_gradients};
}

void add_clipped_gradients(const Critic *critic, CriticPass *pass, bool is_real, float clip,
                           const float *weights, float *sum)
{
    CriticLoss loss = {critic, *pass};
    float factors[MAX_PASS_ROWS];
    find_norms(&loss, is_real, factors);
    for (int row = 0; row < pass->row_count; row++)
        factors[row] = weights[row] * clip_factor(factors[row], clip);
    add_gradients(&loss, factors, sum);
}
