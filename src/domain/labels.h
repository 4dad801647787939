/* The survey of a feature of labels, public or private. */
#pragma once

#include "domain/survey.h"

extern const SurveyMethod LABEL_SURVEY;
