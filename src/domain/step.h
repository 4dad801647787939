/* Multiples of a step, which come out as the decimal a person would write: 3 * 0.1 is 0.3. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Beyond this many steps from zero, doubles cannot tell neighbouring multiples apart. */
#define MAX_MULTIPLES 0x1p52

static inline double step_multiple(double count, double step)
{
    if (step < 1) {
        double per_unit = rint(1 / step);
        if (1 / per_unit == step)
            return count / per_unit + 0.0;
    }
    return count * step + 0.0; /* the sum turns -0 into 0 */
}

static inline bool step_resolves(double value, double step)
{
    return fabs(value) / MAX_MULTIPLES < step;
}

/* How many steps lead to the last multiple at or below a value that the step resolves. */
static inline double steps_below(double value, double step)
{
    double steps = rint(value / step);
    return steps - (step_multiple(steps, step) > value);
}

static inline double steps_above(double value, double step)
{
    return -steps_below(-value, step);
}

/* Also true of a multiple that was rounded to single precision, as in a `real` column. */
static inline bool is_multiple(double value, double step)
{
    if (!step_resolves(value, step))
        return false;
    double nearest = step_multiple(rint(value / step), step);
    return nearest == value || (fabs(nearest) < 0x1p23 && (float)nearest == value);
}
