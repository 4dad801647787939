/* Templates from regular expressions, by a walk through the automaton that PostgreSQL compiles. */
#pragma once

#include "pg/types/template.h"

/*
 * A template of ASCII texts that match a regular expression and have a length in the range, with
 * as much capacity as is useful. NULL if none was found.
 */
char *template_from_regex(const char *regex, int min_length, int max_length);
char *like_to_regex(const char *pattern);
