/*
 * Holds each feature's shares to noisy counts, and charges for the information that the latent
 * point carries about each feature. To second order that charge is a nuclear norm on the
 * correlations, so dependence that the noise could explain is shrunk away.
 */
#pragma once

#include "methods/gan/mixture.h"

/* The caller fills it in, and may change it between steps. */
typedef struct SharesTarget {
    double rows;
    float *counts, *variances; /* [mode] */
    double information_price;  /* the loss per nat, for a feature of eight modes */
} SharesTarget;

SharesTarget *shares_target_new(const Mixture *mixture, double rows);

LossTerm shares_loss(const Mixture *mixture, const SharesTarget *target);
