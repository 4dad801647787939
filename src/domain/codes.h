/*
 * Features whose values need no search: a few codes that are known beforehand, and echoes, which
 * have the domain of another feature.
 */
#pragma once

#include "domain/survey.h"

extern const SurveyMethod CODE_SURVEY, ECHO_SURVEY;
