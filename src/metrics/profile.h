/* One column of both tables, coded for counting. */
#pragma once

#include "metrics/table.h"

#define MISSING_LEVEL 0

typedef struct Profile {
    Variable variable;
    int rows[SIDES];
    /* Levels are the categories, or ten equal bins of the real range that are open at the ends. */
    int level_count;
    int *levels[SIDES];  /* [row] */
    int *counts[SIDES];  /* [level] */
    KeyTable categories; /* numbered by level */
    /* Numbers brought within (-1, 1), so that no sum of squares overflows; NAN unless finite. */
    double *scaled[SIDES];
} Profile;

/* One for each column. */
Profile *profile_tables(const Table tables[SIDES]);

static inline int present_rows(const Profile *profile, Side side)
{
    return profile->rows[side] - profile->counts[side][MISSING_LEVEL];
}
