/*
 * A condition on a sum or product bounds each term only loosely, so most draws would miss it. Split
 * into cases by the values of one term, it bounds the others tightly. The cases are disjoint, and
 * each is drawn by its probability, so rows still follow the model exactly.
 */
#pragma once

#include "pg/generate/rules.h"

typedef struct Cases Cases;

/* For a decoder that has been started on these columns. NULL if splitting would gain nothing. */
Cases *open_cases(const Rules *rules, const Bitmapset *columns);

/* `bits` are uniform. */
Sampler *pick_case(const Cases *cases, uint64 bits);
