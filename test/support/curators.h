/* Shorthand for tests that train on one table. */
#pragma once

#include "privacy/curator.h"

typedef struct Terms {
    double epsilon, delta;
    int max_rows_per_unit;
} Terms;

/* A curator that holds the whole of a budget of its own. */
static inline Curator *sole_curator(Terms terms, int feature_count)
{
    return curator_open(budget_open((Guarantee){terms.epsilon, terms.delta}), 1,
                        terms.max_rows_per_unit, feature_count);
}
