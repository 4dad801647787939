/* A feature is one modelled quantity. This is what is public about it before any row is read. */
#pragma once

#include <stdbool.h>

#define MAX_STEPS 12

typedef enum FeatureKind {
    FEATURE_NUMBER,         /* cells are numbers */
    FEATURE_PUBLIC_LABELS,  /* cells are positions in `labels`; label_count means none of them */
    FEATURE_PRIVATE_LABELS, /* cells come from intake_label */
} FeatureKind;

typedef struct Feature {
    FeatureKind kind;
    bool nullable;

    /* Numbers. Types with a fixed step (numeric(p,s), money, dates, times) count whole steps. */
    bool whole;
    double min, max; /* inclusive; finite cells beyond them count as at them */
    /* Steps that values may turn out to be multiples of, finest first: 0.01, or a minute. */
    int step_count;
    double steps[MAX_STEPS];

    /* Public labels. */
    int label_count;
    char **labels;
    bool exhaustive; /* no cell is outside the list, or none may be generated */

    /* Known while training only. */
    bool is_coded; /* it is one of a few public labels, or whole numbers from 0 to `max` */
    bool is_given; /* its value is known before a row is drawn */
    bool is_echo;  /* it holds the cells of the earlier feature `original`, from another row */
    int original;
} Feature;
