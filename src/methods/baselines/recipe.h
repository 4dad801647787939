/* The choices that tell one GAN from another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A student of teachers has the logistic loss only. */
typedef enum CriticLoss {
    LOGISTIC_LOSS,
    WASSERSTEIN_LOSS, /* with a gradient penalty */
} CriticLoss;

/* What the generator is given beside noise. */
typedef enum Conditioning {
    UNCONDITIONED,
    ON_MODES,     /* a mode of one feature, drawn by the logarithm of its count */
    ON_CLASSES,   /* the target's mode, or without a target a k-means cluster */
    ON_REAL_ROWS, /* all the modes of a real row */
} Conditioning;

typedef struct RealRows {
    uint8_t *const *modes; /* [feature][row] */
    size_t count;
} RealRows;

typedef struct Recipe {
    CriticLoss loss;
    Conditioning conditioning;
    bool has_teachers; /* PATE: the critic learns from their noisy votes */
    RealRows rows;     /* without teachers: the trainer has no way of its own to them */
    int packed_rows;   /* how many rows the critic scores as one: a power of two, or 0 for one */
    double lambda;     /* the reward for distance from the real row that is the condition */
} Recipe;
