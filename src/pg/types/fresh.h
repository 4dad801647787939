/* Values that owe nothing to the source: a numbered sequence of them, within a column's bounds. */
#pragma once

#include "model/schema.h"
#include "pg/types/template.h"
#include "pg/types/types.h"

/* Enough to carry a key alone. */
#define LARGE_CAPACITY 999999999

typedef struct FreshValues {
    const Column *column;
    ColumnType *type;
    uint64 capacity; /* how many different ones there are; may be 0 */
    Template template;
    /* Numbers go up from the origin as far as they can, and then down from it. */
    double origin, step;
    uint64 upward_count;
} FreshValues;

FreshValues fresh_values(const Column *column, ColumnType *type);

/* The capacity must not be 0. Ordinals beyond it repeat earlier values. */
Datum fresh_value(const FreshValues *fresh, uint64 ordinal);
