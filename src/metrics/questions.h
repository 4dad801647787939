/* Asks both tables what dashboards ask. */
#pragma once

#include "metrics/totals.h"

/*
 * Tables of their own columns alone are asked for totals, pairs and rules. Tables with columns from
 * elsewhere (see Origin) are asked only about those. Each kind of question gets `settings.work`.
 * `scores` may be NULL.
 */
Answers ask_questions(const Table tables[SIDES], Dimensions dimensions, TotalSettings settings,
                      Scores *scores);
