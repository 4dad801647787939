/* What a comparison of two relations is to do: its columns, and the options as read. */
#pragma once

#include "metrics/compare.h"
#include "pg/evaluate/relations.h"

typedef struct ComparisonRequest {
    Oid relations[SIDES];
    List *columns;              /* names; those that the options may choose from */
    List *synthetic_columns;    /* what the synthetic relation calls each of them */
    const char *options;        /* JSON; NULL for the brief comparison that follows a training */
    const char *default_target; /* or NULL */
    int64 synthetic_rows;       /* of a model, its noisy count; else 0 */
    bool wants_labels;
} ComparisonRequest;

typedef struct ComparisonPlan {
    ComparisonRequest request;
    ComparisonSettings settings;
    ColumnReading *readings; /* [column] */
    List *names[SIDES];      /* of the compared columns */
    List *unmatched;         /* names that one of the relations lacks */
    Oid holdout;             /* or InvalidOid */
} ComparisonPlan;

/* Matches the columns and checks the options. Reads no row. */
ComparisonPlan plan_comparison(ComparisonRequest request);
