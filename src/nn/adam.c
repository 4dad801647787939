#include "nn/adam.h"

#include <math.h>

#include "base/host.h"
#include "base/simd.h"

Adam adam_new(int count, float momentum_decay, float variance_decay)
{
    return (Adam){count, momentum_decay, variance_decay, ALLOCATE(float, count),
                  ALLOCATE(float, count)};
}

void adam_start_step(Adam *adam, float learning_rate)
{
    adam->steps++;
    adam->step_size = (float)(learning_rate * sqrt(1 - pow(adam->variance_decay, adam->steps)) /
                              (1 - pow(adam->momentum_decay, adam->steps)));
}

VECTORISED void adam_update(const Adam *adam, int first, int count, float *restrict parameters,
                            const float *restrict gradient)
{
    Adam own = *adam;
    float *restrict momentum = own.momentum + first;
    float *restrict variance = own.variance + first;
    for (int i = 0; i < count; i++) {
        /* The small terms keep the averages of a dead unit from decaying into slow subnormals. */
        float value = gradient[i];
        momentum[i] += (1 - own.momentum_decay) * (value + 1e-25F - momentum[i]);
        variance[i] += (1 - own.variance_decay) * (value * value + 1e-20F - variance[i]);
        parameters[i] -= own.step_size * momentum[i] / sqrtf(variance[i]);
    }
}

void adam_step(Adam *adam, float *parameters, const float *gradient, float learning_rate)
{
    adam_start_step(adam, learning_rate);
    adam_update(adam, 0, adam->count, parameters, gradient);
}
