/* Distances between the two distributions of one column. */
#pragma once

#include "metrics/profile.h"
#include "metrics/scores.h"

/* `ks` or `tvd` for each column, and `column_shapes`; if `detailed`, the other distances too. */
void score_columns(Scores *scores, const Table tables[SIDES], const Profile *profiles,
                   bool detailed);
