/* The survey of a number feature: a histogram that zooms in round by round and needs no bounds. */
#pragma once

#include "domain/survey.h"

extern const SurveyMethod NUMBER_SURVEY;
