/* Adam (Kingma and Ba, 2015) on a flat vector. */
#pragma once

typedef struct Adam {
    int count;
    float momentum_decay, variance_decay;
    int steps;
    float *momentum, *variance;
} Adam;

Adam adam_new(int count, float momentum_decay, float variance_decay);

/* Replaces a gradient by the change to add to the parameters. */
void adam_change(Adam *adam, float *gradient, float learning_rate);
