/*
 * The generator's noisy-marginal term: second moments across all features, then tables of the
 * pairs and triples that those leave unexplained. It spends all that DP-SGD does not.
 */
#pragma once

#include "methods/gan/mixture.h"

#define MAX_GUIDANCE_TERMS 2

typedef struct Guidance Guidance;

/* The rows over the noise on one count, were the whole remaining budget spent on it. */
double signal_to_noise(const Training *training);

/* Appends its loss terms to `terms`. */
Guidance *guidance_new(const Mixture *mixture, const Training *training, LossTerm *terms,
                       int *term_count);

/* Takes the measurements that are due when this fraction of the steps is done. */
void guidance_advance(Guidance *guidance, double progress, Random *random);

/* About 1 if the mixture is as far from the measurements as the truth is, and less if nearer. */
double guidance_misfit(const Guidance *guidance);
