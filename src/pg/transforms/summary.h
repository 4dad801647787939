/* What became of a trained model's columns, for dpsynth.columns and the notice after training. */
#pragma once

#include "pg/transforms/transform.h"

/* One for each visible column. */
ColumnSummary *summarise_columns(const Model *model);

/* Whether the column was to be learnt, but none of its values could be released. Cheap. */
bool has_only_placeholders(const Model *model, const Column *column);

/* Tells the user, by NOTICE, which columns got placeholders or were not learnt, and why. */
void explain_treatments(const Model *model);
