/* Arithmetic between columns. */
#pragma once

#include <math.h>

/* Drops the error of binary fractions, so that 0.3 - 0.1 is 0.2. */
static inline double tidy_decimal(double result, double operand)
{
    double nearest = rint(result * 1e6) / 1e6;
    return fabs(nearest - result) <= 0x1p-51 * fmax(fabs(result), fabs(operand)) ? nearest : result;
}
