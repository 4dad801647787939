/* Which of a tree's ranges hold rows, and how many. */
#pragma once

#include "domain/ranges.h"

/*
 * Sets `passed`, `kept` and the counts of every range. An empty range passes with probability
 * `risk` in all. Without `with_tails`, which take time, only ranges that pass are kept.
 */
void estimate_ranges(RangeTree *tree, NoisyCount rows, double risk, bool with_tails);
