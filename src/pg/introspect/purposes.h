/* Placeholders that suit what a column is for, as its name tells it, and that nobody really has. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* Templates (see pg/types/template.h), the best first, whose texts fit in `max_length`. */
List *templates_for_name(const char *name, int max_length);
