/* Runs a planned comparison on the rows of its relations. */
#pragma once

#include "pg/evaluate/queries.h"

/* Sees the rows and answers of each query before they are freed: the table's own come first. */
typedef struct Observer {
    void (*observe)(struct Observer *observer, const ComparedQuery *query,
                    const Comparison *comparison);
} Observer;

typedef struct TableResult {
    Scores scores;
    ErrorSummary summary;
} TableResult;

/* Holds one query's rows at a time. `observer` may be NULL. */
TableResult compare_table(const TableSet *set, int table, Observer *observer);

/* The scores of all the tables that are not public, as one list for a whole schema. */
Scores schema_scores(const TableSet *set, const TableResult *results);
