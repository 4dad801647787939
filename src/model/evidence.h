/* What conditions leave of a feature's values, and how likely they make each state of a network. */
#pragma once

#include "model/model.h"

typedef struct NumberRange {
    double low, high; /* inclusive */
} NumberRange;

/* The values that one feature may take: any of those listed. */
typedef struct Condition {
    int feature;
    bool allow_null, allow_rare;
    int range_count, label_count;
    NumberRange *ranges;
    char **labels;
} Condition;

/* A bin, or the part of it that meets the conditions. */
typedef struct Outcome {
    Bin bin;
    int bin_index, mode;
    double mass; /* its probability within its mode */
} Outcome;

/* In the order of their modes. */
typedef struct Outcomes {
    Outcome *items;
    int count;
} Outcomes;

Outcomes list_outcomes(const Model *model, int feature, const Condition *conditions,
                       int condition_count);

/*
 * For each node, a table shaped like its weights: up to a constant, the chance that the conditions
 * on it and on all nodes below it hold. A table is NULL where there are none. The result is NULL if
 * the conditions have probability zero. `probability` is set to theirs, unless that underflows.
 */
double **compute_likelihoods(const Model *model, const Condition *conditions, int condition_count,
                             double *probability);
