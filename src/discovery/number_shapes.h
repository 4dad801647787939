/* The shapes of numbers. An outline is what stands before and after, with # for the number. */
#pragma once

#include "discovery/shape.h"

bool read_number_shape(const char *text, Shape *shape);
char *number_pattern(const Evidence *evidence);

bool are_codes(const Evidence *evidence);
