/* How well the relation between two columns is kept. */
#pragma once

#include "metrics/profile.h"
#include "metrics/scores.h"

/* `pair_trends`, of the related pairs or else the strongest one; if `detailed`, each pair's
 * similarity too. */
void score_pairs(Scores *scores, const Profile *profiles, int columns, bool detailed);

/* Pearson's r for two numbers, else Cramer's V. NAN if either column is constant. */
double association(const Profile *first, const Profile *second, Side side);
