/* What a comparison of two relations is to do: its columns, and the options as read. */
#pragma once

#include "metrics/compare.h"
#include "pg/evaluate/relations.h"

typedef struct ComparisonRequest {
    Oid relations[SIDES];
    List *columns;              /* names; those that the options may choose from */
    const char *options;        /* JSON; NULL for the brief comparison that follows a training */
    const char *default_target; /* or NULL */
    int64 synthetic_rows;       /* of a model, its noisy count; else 0 */
    bool wants_labels;
    bool ignores_column_options; /* the options are meant for another table */
    List *categorical;           /* names of numbers that are categories in any case */
    /* A model's columns, and the name that each had in the source; NIL if names are the same. */
    List *synthetic_names, *synthetic_origins;
} ComparisonRequest;

typedef struct ComparisonPlan {
    ComparisonRequest request;
    ComparisonSettings settings;
    ColumnReading *readings; /* [column] */
    List *names;             /* of the compared columns */
    List *unmatched;         /* names that one of the relations lacks */
    Oid holdout;             /* or InvalidOid */
} ComparisonPlan;

/* What the synthetic relation calls a column. No column has the empty name of one that is gone. */
const char *synthetic_name(const ComparisonRequest *request, const char *name);

/* Matches the columns and checks the options. Reads no row. */
ComparisonPlan plan_comparison(ComparisonRequest request);
