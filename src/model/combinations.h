/* The released combinations of a key's values with those of the column that it looks up. */
#pragma once

#include "base/ranges.h"
#include "model/schema.h"

#define MAX_LOOKUP_FIELDS 3
/* A listed range also lets values stand that are this share of its width beyond its ends. */
#define RANGE_MARGIN 0.5
/* Numbers within this factor of each other are of one scale. */
#define OCTAVE_MARGIN 4

/* A label has a text, a number has none, and NULL has neither. */
typedef struct CombinationField {
    char *text;
    double number; /* NaN if it is not one */
} CombinationField;

typedef struct Combination {
    CombinationField fields[MAX_LOOKUP_FIELDS]; /* the key's, then the value */
    double weight;
} Combination;

typedef struct Combinations {
    /* If set, the column's feature has only the values of rows whose key is not listed. */
    bool replaces_feature;
    /* If positive, an entry's value is the start of a range this wide, of multiples of `grid`. */
    double width, grid;
    int key_count;
    Combination *entries;
    int entry_count;
} Combinations;

/* As the numbers and texts of a column that has none yet, and whose inputs are the key. */
void store_combinations(const Combinations *lookup, Column *column);
/* The column is untrusted. */
Combinations stored_combinations(const Column *column);
