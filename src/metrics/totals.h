/* SELECT dimension, count(*), sum(amount) ... GROUP BY 1, on both tables. */
#pragma once

#include "metrics/answers.h"

typedef struct TotalSettings {
    /* A sample misses the few rows that decide a sum, so all rows are read again, unless NULL. */
    RowSource *sources[SIDES];
    /* The synthetic totals are scaled to this many rows, unless it is 0. */
    double synthetic_rows;
    double work; /* additions; beyond it, sums by other columns are chosen at random */
} TotalSettings;

/* Where the tables have columns from elsewhere, groups only by an ancestor's. */
void ask_totals(Answers *answers, const Table tables[SIDES], Dimensions dimensions,
                TotalSettings settings);
