/* The shapes of dates and times. An outline is a pattern of to_char. */
#pragma once

#include "discovery/shape.h"

bool read_time_shape(const char *text, Shape *shape);
char *time_pattern(const Evidence *evidence);
