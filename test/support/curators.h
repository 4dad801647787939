/* Shorthand for tests that train on one table. */
#pragma once

#include "privacy/curator.h"

typedef struct Protection {
    double epsilon, delta;
    int max_rows_per_unit;
} Protection;

/* A curator that holds the whole of a budget of its own. */
static inline Curator *sole_curator(Protection protection, int feature_count)
{
    return curator_open(budget_open((Guarantee){protection.epsilon, protection.delta}), 1,
                        protection.max_rows_per_unit, feature_count);
}
