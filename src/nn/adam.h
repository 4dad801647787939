/* Adam (Kingma and Ba, 2015) on a flat vector. */
#pragma once

typedef struct Adam {
    int count;
    float momentum_decay, variance_decay;
    float *momentum, *variance;
    int steps;
    float step_size; /* of the current step */
} Adam;

Adam adam_new(int count, float momentum_decay, float variance_decay);

void adam_step(Adam *adam, float *parameters, const float *gradient, float learning_rate);

/* The same in parts, which threads may share: a start, then `count` parameters from `first` on. */
void adam_start_step(Adam *adam, float learning_rate);
void adam_update(const Adam *adam, int first, int count, float *parameters, const float *gradient);
