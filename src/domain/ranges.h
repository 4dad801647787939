/* A number feature's values as a tree of ranges, which grows finer where the noisy counts are. */
#pragma once

#include <float.h>

#include "domain/survey.h"

typedef struct Range {
    double low, high; /* inclusive; equal for a point, which may be NaN or infinite */
    bool is_null;
    bool is_inner; /* not one of the first ranges */
    /* A round number cut out of the range after it, in case it is a point mass. */
    bool is_guess;
    struct Range *parts;
    int part_count;

    double expected_share; /* of its parent, as predicted before it was measured */
    NoisyCount measured;   /* while it had no parts */
    NoisyCount pooled;     /* from that and its parts' counts */
    NoisyCount estimate;   /* from all counts; never negative, and its parts' add up to it */
    bool passed;           /* it, or a range inside it, passed the threshold */
    bool kept;             /* it has a probability above zero */
    bool is_beside;        /* it is kept only for lying beside or between ranges that passed */
} Range;

/* A run of first ranges, too thinly filled to pass one by one, that is counted as a single bin. */
typedef struct Focus {
    Range *first;
    int length; /* 0 if there is no focus */
    NoisyCount measured;
} Focus;

typedef struct RangeTree {
    const Feature *feature;
    Range root;
    int range_count;
    Focus focus;
    /* The ranges without parts: the finite ones in order, then infinities, NaN and NULL. */
    Range **segments;
    int segment_count, finite_count;
    double *starts; /* of the finite segments */
} RangeTree;

static inline bool range_is_point(const Range *range)
{
    return !(range->low < range->high);
}

/* Never zero: a single float is as wide as the gap to the next. */
static inline double range_width(const RangeTree *tree, const Range *range)
{
    double least = fmax(fabs(range->low) * (DBL_EPSILON / 2), DBL_TRUE_MIN);
    return fmax(range->high - range->low + tree->feature->whole, least);
}

/* Starts with zero, and ranges from 1, 2 and 5 times each power of ten, within the public bounds.
 */
RangeTree *range_tree_open(const Feature *feature);
void range_tree_close(RangeTree *tree);

/* The segment that holds a cell; a Binning's function. */
int segment_of(const void *tree, Cell cell);

/* Cuts each finite segment at round numbers into about parts[segment] parts, unless that is
 * under 2. */
void split_segments(RangeTree *tree, const double *parts);

/* The greatest value of the feature's kind that is less than this one. */
double value_before(const RangeTree *tree, double value);

/* Whether values may spread from one range to the other: not across zero, nor to NULL or NaN. */
bool on_same_side(const RangeTree *tree, const Range *a, const Range *b);
