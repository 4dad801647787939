/* The parts of a day in the Gregorian calendar. Days count from 2000-01-01, as PostgreSQL's do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MICROSECONDS_PER_DAY 86400e6
#define LAST_DAY_OF_MONTH 31
/* Beyond it, a day is not one that PostgreSQL has. */
#define MAX_DAY 0x1p31

/* Stored: never renumber. */
typedef enum Cycle {
    CYCLE_MONTH,        /* 1 to 12 */
    CYCLE_DAY_OF_MONTH, /* 1 to 30, or LAST_DAY_OF_MONTH */
    CYCLE_WEEKDAY,      /* 1 for Monday to 7 */
    CYCLE_COUNT,
} Cycle;

/* The greatest place in the cycle. */
int cycle_length(Cycle cycle);
int place_in_cycle(Cycle cycle, int64_t day);

/*
 * The nearest days, at or before the day and after it, that have this place in the cycle. A change
 * of month keeps the day of the month, as far as it can.
 */
void days_around(Cycle cycle, int64_t day, int place, int64_t *before, int64_t *after);

/* What a column may repeat of a date or timestamp. Stored: never renumber. */
typedef enum DatePart {
    PART_NONE,
    PART_YEAR,
    PART_QUARTER,
    PART_MONTH,
    PART_YEAR_AND_MONTH, /* as in 202401 */
    PART_ISO_WEEK,
    PART_DAY,
    PART_ISO_WEEKDAY,
    PART_WEEKDAY, /* 0 for Sunday */
    PART_HOUR,
    PART_MINUTE,
    /* The rest are moments themselves. */
    PART_YEAR_START,
    PART_QUARTER_START,
    PART_MONTH_START,
    PART_MONTH_END,
    PART_WEEK_START,
    PART_DAY_START,
    PART_HOUR_START,
    PART_COUNT,
} DatePart;

/* Moments are in microseconds. NaN if this one is not finite. */
double date_part(DatePart part, double moment);
const char *date_part_name(DatePart part);
