/* Placeholders that suit what a column is for, as its name tells it, and that nobody really has. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* Templates (see pg/types/template.h), the best first, whose texts fit in `max_length`. */
List *templates_for_name(const char *name, int max_length);

/* Whether the name ends as that of an identifier does: order_no, customerId. */
bool is_named_like_key(const char *name);
/* The same, or as that of other digits that are no amount: zip, phone. */
bool is_named_like_code(const char *name);
