/* How rows thin out with distance from a start: a generalised Pareto distribution. */
#pragma once

#include <math.h>

typedef struct Curve {
    int direction; /* 1 or -1 along the numbers; 0 for rows that lie evenly */
    double start, scale;
    double shape; /* -1 is even up to a sheer end, 0 exponential, and above 0 a power law */
    double end;   /* no row lies beyond */
} Curve;

/* The share of the rows that lie further than this many scales from the start. */
static inline double share_beyond(double shape, double scales)
{
    return shape == 0 ? exp(-scales) : pow(fmax(1 + shape * scales, 0), -1 / shape);
}

/* The inverse of share_beyond. */
static inline double scales_to(double shape, double share)
{
    return shape == 0 ? -log(share) : (pow(share, -shape) - 1) / shape;
}

/* The share of the rows between two numbers, neither of them behind the start. */
static inline double curve_share(const Curve *curve, double a, double b)
{
    return fabs(share_beyond(curve->shape, fabs(a - curve->start) / curve->scale) -
                share_beyond(curve->shape, fabs(b - curve->start) / curve->scale));
}
