/* The ways in which a dashboard groups rows by one column. The real rows decide the groups. */
#pragma once

#include "metrics/table.h"

#define NULL_GROUP 0
/* Of CUT_VALUES: the values that are not among the commonest. */
#define OTHERS_GROUP 1

typedef enum Cut {
    CUT_VALUES, /* the group after OTHERS_GROUP is the commonest value */
    CUT_RANGES, /* group g ends at edge g - 1, which it includes */
    /* Parts of a date or time in UTC. Group 1 is Monday, hour 0, minute 0, the 1st or January. */
    CUT_WEEKDAY,
    CUT_HOUR,
    CUT_MINUTE,
    CUT_DAY,
    CUT_MONTH,
} Cut;

typedef struct Dimension {
    const char *name; /* the column's, or as in "ordered_at:hour" */
    int column;
    Cut cut;
    int size;         /* groups */
    bool counts_only; /* too fine to be crossed with anything */
    Numbers edges;
    KeyTable values; /* of cell_bits, with their real counts */
} Dimension;

typedef struct Dimensions {
    Dimension *items;
    int count;
} Dimensions;

/* Those of each column, in the columns' order. A column that is among `given` keeps those. */
Dimensions choose_dimensions(const Table *real, Dimensions given);

/* Fills in each row's group. */
void group_rows(const Dimension *dimension, const Table *table, uint8_t *groups);
