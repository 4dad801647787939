/* Multiples of a step, which come out as the decimal a person would write: 3 * 0.1 is 0.3. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Beyond this many steps from zero, doubles cannot tell neighbouring multiples apart. */
#define MAX_STEPS 0x1p52

static inline double grain_multiple(double steps, double grain)
{
    if (grain < 1) {
        double per_unit = rint(1 / grain);
        if (1 / per_unit == grain)
            return steps / per_unit + 0.0;
    }
    return steps * grain + 0.0; /* the sum turns -0 into 0 */
}

static inline bool grain_resolves(double value, double grain)
{
    return fabs(value) / MAX_STEPS < grain;
}

/* The step of the last multiple at or below a value that the grain resolves. */
static inline double steps_below(double value, double grain)
{
    double steps = rint(value / grain);
    return steps - (grain_multiple(steps, grain) > value);
}

static inline double steps_above(double value, double grain)
{
    return -steps_below(-value, grain);
}

/* Also true of a multiple that was rounded to single precision, as in a `real` column. */
static inline bool is_multiple(double value, double grain)
{
    if (!grain_resolves(value, grain))
        return false;
    double nearest = grain_multiple(rint(value / grain), grain);
    return nearest == value || (fabs(nearest) < 0x1p23 && (float)nearest == value);
}
