/* The results of a comparison. */
#pragma once

#include "base/text.h"

#include <stdbool.h>

typedef struct Score {
    const char *metric;
    const char *column, *other_column; /* NULL for a figure on the whole table */
    double value;
    const char *reason; /* why there is no value; NULL if there is one */
    bool from_holdout;
} Score;

typedef struct Scores {
    Score *items;
    int count, capacity;
} Scores;

/* Keeps the pointers. With a reason, the value becomes NAN. */
void add_score(Scores *scores, Score score);

/* The first score of this metric, of any column if `column` is NULL; else NULL. */
const Score *find_score(const Scores *scores, const char *metric, const char *column);
