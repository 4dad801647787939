/* What the training loop needs to know of a generator and all that teaches it. */
#pragma once

#include "methods/gan/mixture.h"

#define STEPS_PER_EPOCH 20
#define MAX_LOSS_TERMS 8

typedef struct Game Game;
struct Game {
    Mixture *mixture;
    LossTerm terms[MAX_LOSS_TERMS];
    int term_count;
    int steps;
    double learning_rate;

    /* Around each step of the generator. `progress` is the fraction done once that step is. */
    void *state;
    void (*set_points)(Game *game, double progress); /* or NULL, for fixed points */
    void (*train_opponents)(Game *game, double progress);
    void (*finish)(Game *game); /* or NULL */
};
