/* Placeholders that suit what a column is for, as its name tells it, and that nobody really has. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* Templates (see pg/types/template.h), the best first, whose texts fit in `max_length`. */
List *templates_for_name(const char *name, int max_length);

/* Whether the name ends as that of an identifier or a code does: order_no, customerId, zip. */
bool is_named_like_key(const char *name);
