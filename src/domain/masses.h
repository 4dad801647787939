/* Turns the counts of all rounds into one consistent histogram. */
#pragma once

#include "domain/ranges.h"

/* Shares the rows among the kept segments, and sets `pooled` and `estimate` on every kept range. */
void estimate_masses(RangeTree *tree, NoisyCount rows);

/* The total width of the kept segments. */
double kept_extent(const RangeTree *tree);
