/* The survey of a feature of labels, public or private. */
#pragma once

#include "domain/survey.h"

/* By this round the number features have shown how much they need. */
#define MAIN_ROUND 2

/*
 * Before the main round. Few rows have a rare label in more than one feature, so features with
 * small tails share one search, whose threshold is lower than any could afford alone.
 */
void search_small_tails(Survey *surveys, int survey_count);

extern const SurveyMethod LABEL_SURVEY;
