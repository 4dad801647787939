/*
 * What one training may spend, on however many tables. Each table's curator takes a share of it.
 *
 * Every mechanism reveals no more than this experiment would: with probability `delta` it tells
 * whether the unit is there, and otherwise it shows one draw of N(0, 1), shifted by `mu` if so. The
 * squares of mu add up, and so do the deltas, even if each is chosen after seeing earlier results.
 * docs/privacy.md has the proof.
 */
#pragma once

#include "base/host.h"
#include "privacy/guarantee.h"

typedef struct Budget Budget;

Budget *budget_open(Guarantee guarantee);

Guarantee budget_guarantee(const Budget *budget);

/* The cost, in mu squared, that no curator has spent or holds. Finite even when epsilon is not. */
double budget_remaining(const Budget *budget);

/* A JSON array of the mechanisms that ran, with all that is needed to recompute epsilon. */
char *budget_mechanisms(const Budget *budget);

/* Wipes the noise key. Close the curators first; after an error, the host reclaims them. */
void budget_close(Budget *budget);
