/* An intruder looks up a person's keys, and guesses the sensitive value of a random match. */
#pragma once

#include "metrics/scores.h"
#include "metrics/table.h"

typedef struct AttributionSettings {
    const int *keys; /* columns that an intruder knows */
    int key_count;
    int sensitive;
} AttributionSettings;

/* Correct attribution probability (Taub, Elliot, Pampaka and Smith, 2018), as `cap`. */
void score_attribution(Scores *scores, const Table tables[SIDES], AttributionSettings settings);
