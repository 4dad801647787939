/* How alike two tables are, column by column and pair by pair. */
#pragma once

#include "metrics/profile.h"
#include "metrics/scores.h"

/* `ks` or `tvd` for each column, and `column_shapes`; if `detailed`, the other distances too. */
void score_columns(Scores *scores, const Table tables[SIDES], const Profile *profiles,
                   bool detailed);

/* `pair_trends`; if `detailed`, each pair's similarity too. */
void score_pairs(Scores *scores, const Profile *profiles, int columns, bool detailed);

/* Pearson's r for two numbers, else Cramer's V. NAN if either column is constant. */
double association(const Profile *first, const Profile *second, Side side);

/* Why nothing can be computed from tables of these sizes, or NULL. */
const char *empty_table_reason(int64_t real_rows, int64_t synthetic_rows);
