/*
 * Holds each feature's shares to the domain stage's noisy counts, and charges for the information
 * that the latent point carries about each feature. To second order that charge is a nuclear norm
 * on the correlations, so dependence that the noise could explain is shrunk away.
 */
#pragma once

#include "methods/gan/mixture.h"

/* `information_price` is the loss per nat for a feature of eight modes. */
LossTerm shares_loss(const Mixture *mixture, double rows, double information_price);
