/* A comparison of two relations, from its options to its results. */
#pragma once

#include "metrics/compare.h"
#include "pg/evaluate/relations.h"

typedef struct ComparisonRequest {
    Oid relations[SIDES];
    List *columns;              /* names; those that the options may choose from */
    List *synthetic_columns;    /* what the synthetic relation calls each of them */
    const char *options;        /* JSON; NULL for the brief comparison that follows a training */
    const char *default_target; /* or NULL */
    int64 synthetic_limit;      /* -1 for none */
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

Comparison run_comparison(const ComparisonPlan *plan);

/* A jsonb argument as text. */
char *options_argument(FunctionCallInfo fcinfo, int index);

/* Returns the scores from a set-returning function, with or without a `reason` column. */
void return_scores(FunctionCallInfo fcinfo, const Scores *scores);

/* Says so if the utility was tested on rows that the generator was trained on. */
void notice_reused_test_rows(const Scores *scores);
