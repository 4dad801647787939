/* Puts generated rows to PATE's teachers, and turns the noisy votes into the student's labels. */
#pragma once

#include "methods/baselines/codes.h"
#include "methods/gan/mixture.h"

typedef struct Pate Pate;

/* Will spend all that the curator has left on exactly this many queries. */
Pate *pate_new(const Training *training, const Codes *codes, int query_count);

/*
 * Labels up to a slice of rows, [row][feature]. A label is above a half where the teachers' rows
 * lie thicker than the mixture's. Noise may take it past 0 or 1.
 */
void label_by_votes(Pate *pate, const Mixture *mixture, const uint8_t *modes, int count,
                    float *labels);
