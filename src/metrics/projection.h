/* Both tables on the real rows' first two principal components. */
#pragma once

#include "base/blas.h"
#include "metrics/table.h"

typedef struct Projection {
    Matrix points[SIDES]; /* [row][2] */
    double explained[2];  /* shares of the real rows' variance */
} Projection;

/* Of at most `limit` random rows of each. The real table must have a row. */
Projection project_tables(const Table tables[SIDES], int limit);
