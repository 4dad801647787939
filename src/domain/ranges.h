/* A number feature's values as a tree of ranges, which grows finer where the noisy counts are. */
#pragma once

#include <float.h>

#include "base/key_table.h"
#include "domain/curve.h"
#include "domain/survey.h"

/* A whole feature with no more values than this, such as an hour, has a mode for each. */
#define FEW_VALUES 32
/* About the most that one split makes. */
#define MAX_PARTS 20

typedef struct Range {
    double low, high; /* inclusive; equal for a point, which may be NaN or infinite */
    bool is_null;
    bool is_inner; /* not one of the first ranges */
    struct Range *parts;
    int part_count;

    NoisyCount measured; /* while it had no parts */
    NoisyCount pooled;   /* from that and its parts' counts */
    NoisyCount estimate; /* from all counts; never negative, and its parts' add up to it */
    bool passed;         /* it, or a range around or inside it, passed the threshold */
    bool kept;           /* it has a probability above zero */
    Curve curve;         /* of the tail that it is part of */
} Range;

typedef struct RangeTree {
    const Feature *feature;
    double hour; /* in the steps of a time of day; 0 for any other feature */
    Range root;
    int range_count;
    /* The ranges without parts: the finite ones in order, then infinities, NaN and NULL. */
    Range **segments;
    int segment_count, finite_count;
    double *starts; /* of the finite segments */
    /* Exact values that hold many rows. Those rows are counted here, and in no range. */
    KeyTable values;
    NoisyCount *value_rows;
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

/* Where a range stops in a direction, taking a whole number to reach up to the next. */
static inline double range_edge(const RangeTree *tree, const Range *range, int direction)
{
    return direction > 0 ? range->high + tree->feature->whole : range->low;
}

/* Starts with zero and ranges from 1, 2 and 5 times each power of ten, within the public bounds. */
RangeTree *range_tree_open(const Feature *feature);
void range_tree_close(RangeTree *tree);

int segment_of(const RangeTree *tree, Cell cell);

/* A Binning's function, whose bins are the segments and then the exact values. */
int item_of(const void *tree, Cell cell);

/* Adds an exact value, and takes its rows out of what the ranges around it have measured. */
void add_exact_value(RangeTree *tree, Cell cell, NoisyCount rows);
NoisyCount exact_rows(const RangeTree *tree);

/* Cuts each finite segment at round numbers into about parts[segment] parts, if that is 2 or more.
 */
void split_segments(RangeTree *tree, const double *parts);

/* The greatest value of the feature's kind that is less than this one. */
double value_before(const RangeTree *tree, double value);

/* Whether values may spread from one range to the other: not across zero, nor to NULL or NaN. */
bool on_same_side(const RangeTree *tree, const Range *a, const Range *b);
