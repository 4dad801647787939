/* A dashboard's question in words and in SQL, and what would mend its answer. */
#pragma once

#include "pg/evaluate/queries.h"

/* These are plain text. */
const char *question_title(const ComparedQuery *query, const Answer *answer);
const char *group_label(const ComparedQuery *query, const Dimension *dimension, int group);
/* On the real tables. */
const char *question_sql(const ComparedQuery *query, const Answer *answer);

/* Markup. */
const char *remedy(const ComparedQuery *query, const Answer *answer);
