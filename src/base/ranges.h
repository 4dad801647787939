/* Numbers cut into ranges of one width, or into octaves. */
#pragma once

#include <float.h>
#include <math.h>

/* As a width: each range runs from a power of 2 to the next, and 0 is a range of its own. */
#define OCTAVE_WIDTH DBL_MAX

/* Of the range that holds a finite number. An octave starts at its end that is nearer to 0. */
static inline double range_start(double number, double width)
{
    if (width != OCTAVE_WIDTH)
        return floor(number / width) * width + 0.0;
    return number == 0 ? 0 : copysign(ldexp(1, ilogb(number)), number);
}

/* From its start to its other end. */
static inline double range_length(double start, double width)
{
    return width == OCTAVE_WIDTH ? start : width;
}
