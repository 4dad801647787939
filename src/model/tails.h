/* The few parents with the most children hold many of the rows, but are too few to be learnt. */
#pragma once

#include "model/model.h"

/*
 * Gives the feature's highest modes, while they hold under `least_rows` together, the other
 * features of a wider run of high modes, a little exaggerated. No mode's share changes. For a
 * mixture that has just been trained; other models stay as they are.
 */
void extend_upper_tail(Model *model, int feature, double least_rows);
