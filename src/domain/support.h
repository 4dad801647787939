/* The threshold rule: which ranges may have a probability above zero. */
#pragma once

#include "domain/ranges.h"

/* Sets `passed` and `kept` from the measured counts. An empty range passes with at most `risk`. */
void find_support(RangeTree *tree, double risk);

/* The run of first ranges that most probably holds the `missing` rows. */
Focus choose_focus(const RangeTree *tree, double missing);
