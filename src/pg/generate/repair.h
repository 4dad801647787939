/*
 * Local search for a valid row, when redrawing fails: on a table too small to learn from, or under
 * a check that chance seldom meets. Each step changes one column of a broken rule, and is kept
 * unless more rules then break. The first steps stay within the model; later ones make values up.
 */
#pragma once

#include "pg/generate/rules.h"

/* Changes draws and sets overrides until every rule holds, or raises an error. */
void repair_row(Rules *rules, uint32 first_attempt);
void forget_repairs(Rules *rules);
