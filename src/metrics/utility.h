/* Whether a classifier trained on the synthetic rows works on real ones. */
#pragma once

#include "metrics/scores.h"
#include "metrics/table.h"

typedef struct UtilitySettings {
    int target; /* a column */
    int folds;
    int rows; /* at most this many of each table */
    bool smote;
    int kept_columns; /* by recursive feature elimination; 0 keeps all */
} UtilitySettings;

/* Tests on `holdout`, or if that is NULL on each fold of the real rows in turn. */
void score_utility(Scores *scores, const Table tables[SIDES], const Table *holdout,
                   UtilitySettings settings);

/* Above this `test_rows_in_training`, the overlap is more than rows that happen to be alike. */
#define REUSED_TEST_SHARE 0.5
