#include "nn/adam.h"

#include <math.h>

#include "base/host.h"
#include "base/simd.h"

Adam adam_new(int count, float momentum_decay, float variance_decay)
{
    return (Adam){count, momentum_decay,         variance_decay,
                  0,     ALLOCATE(float, count), ALLOCATE(float, count)};
}

VECTORISED static void update(Adam adam, float *restrict gradient, float step_size)
{
    float *restrict momentum = adam.momentum;
    float *restrict variance = adam.variance;
    for (int i = 0; i < adam.count; i++) {
        /* The offsets keep the averages of a dead unit from decaying into slow subnormals. */
        float value = gradient[i];
        momentum[i] += (1 - adam.momentum_decay) * (value + 1e-25F - momentum[i]);
        variance[i] += (1 - adam.variance_decay) * (value * value + 1e-20F - variance[i]);
        gradient[i] = -step_size * momentum[i] / sqrtf(variance[i]);
    }
}

void adam_change(Adam *adam, float *gradient, float learning_rate)
{
    adam->steps++;
    double bias_correction = sqrt(1 - pow(adam->variance_decay, adam->steps)) /
                             (1 - pow(adam->momentum_decay, adam->steps));
    update(*adam, gradient, (float)(learning_rate * bias_correction));
}
