/* The rows that lie beside and between the segments that passed, too thinly to pass themselves. */
#pragma once

#include "domain/ranges.h"

/* Keeps such segments, and sets their `pooled` counts and the curves of each run's ends. */
void follow_tails(RangeTree *tree, NoisyCount rows);
