/*
 * The argument `given`. The sampler meets, at no cost, whatever a column's transform can tell it of
 * a condition. The rest is met by drawing again.
 */
#pragma once

#include "pg/generate/rules.h"

#include "utils/jsonb.h"

void apply_given(Rules *rules, Jsonb *given);
