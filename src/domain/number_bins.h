/* How the rows of one segment lie inside it. */
#pragma once

#include "domain/ranges.h"
#include "domain/step_mix.h"

/* Adds the bins for these rows of a finite segment to a mode whose count is set. */
void add_segment_bins(DomainMode *mode, const RangeTree *tree, int segment, double rows,
                      const StepMix *steps);

void add_point_bin(DomainMode *mode, double value, double rows);
