/* A column that is modelled as its distance from another, its anchor. */
#pragma once

#include <math.h>

#include "pg/types/numbers.h"

typedef struct Gap {
    double ratio; /* steps of the column in one step of the anchor */
    bool whole, precedes;
} Gap;

static inline Gap gap_between(const NumberFormat *anchor, const NumberFormat *own, bool precedes)
{
    return (Gap){number_ratio(anchor, own), own->whole, precedes};
}

/* The column's nearest value to the anchor, on the side where the column lies. */
static inline double gap_origin(const Gap *gap, double anchor)
{
    double origin = anchor * gap->ratio;
    if (!gap->whole || fabs(origin - rint(origin)) <= 0x1p-51 * fabs(origin))
        return gap->whole ? rint(origin) : origin;
    return gap->precedes ? floor(origin) : ceil(origin);
}

/* Drops the error of binary fractions, so that 0.3 - 0.1 is 0.2. */
static inline double tidy_decimal(double result, double operand)
{
    double nearest = rint(result * 1e6) / 1e6;
    return fabs(nearest - result) <= 0x1p-51 * fmax(fabs(result), fabs(operand)) ? nearest : result;
}

static inline double gap_measure(const Gap *gap, double anchor, double own)
{
    double origin = gap_origin(gap, anchor);
    double distance = gap->precedes ? origin - own : own - origin;
    return gap->whole ? distance : tidy_decimal(distance, origin);
}

static inline double gap_apply(const Gap *gap, double anchor, double distance)
{
    double origin = gap_origin(gap, anchor);
    double own = gap->precedes ? origin - distance : origin + distance;
    return gap->whole ? own : tidy_decimal(own, origin);
}
