/* Columns that seem to name a person who has several rows, in a model that protects single rows. */
#pragma once

#include "pg/report/report.h"

typedef struct Repeat {
    const char *column;
    double most_rows; /* of one value; NAN if the source may not be read */
    bool is_named_like_an_id;
} Repeat;

/* Of Repeat, the one with the most rows first. */
List *find_repeats(const Report *report);
