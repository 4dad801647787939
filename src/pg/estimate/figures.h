/* Which outputs of a query the replicas can vouch for. Columns count from 1. */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

typedef struct Ingredients {
    bool has_total;           /* count, sum or avg */
    bool has_other_aggregate; /* such as max, or a count of distinct values */
    bool has_made_up_column;  /* of a model: a key or a placeholder, unless it is only counted */
} Ingredients;

/* What an output is worked out from, through subqueries and views. The query is rewritten. */
Ingredients find_ingredients(const Query *query, AttrNumber column);
