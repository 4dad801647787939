#include "model/calendar.h"

#include <math.h>

#include "base/common.h"

#define DAYS_IN_400_YEARS 146097
#define MONTHS_IN_400_YEARS 4800
/* Years that start in March end with their leap day. This is 2000-03-01. */
#define FIRST_OF_MARCH 60

static int64_t floor_divide(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static int64_t modulo(int64_t a, int64_t b)
{
    return a - b * floor_divide(a, b);
}

/* Months count from March 2000. */
static int64_t first_day_of(int64_t month)
{
    int64_t year = floor_divide(month, 12);
    return FIRST_OF_MARCH + 365 * year + floor_divide(year, 4) - floor_divide(year, 100) +
           floor_divide(year, 400) + (153 * modulo(month, 12) + 2) / 5;
}

static int64_t month_of(int64_t day)
{
    int64_t month = floor_divide((day - FIRST_OF_MARCH) * MONTHS_IN_400_YEARS, DAYS_IN_400_YEARS);
    return month + (day >= first_day_of(month + 1)) - (day < first_day_of(month));
}

static int64_t day_in_month(int64_t month, int day_of_month)
{
    return LESSER(first_day_of(month) + day_of_month, first_day_of(month + 1)) - 1;
}

int cycle_length(Cycle cycle)
{
    return cycle == CYCLE_MONTH ? 12 : cycle == CYCLE_WEEKDAY ? 7 : LAST_DAY_OF_MONTH;
}

int place_in_cycle(Cycle cycle, int64_t day)
{
    if (cycle == CYCLE_WEEKDAY)
        return (int)modulo(day + 5, 7) + 1;
    int64_t month = month_of(day);
    if (cycle == CYCLE_MONTH)
        return (int)modulo(month + 2, 12) + 1;
    return day + 1 == first_day_of(month + 1) ? LAST_DAY_OF_MONTH
                                              : (int)(day - first_day_of(month)) + 1;
}

void days_around(Cycle cycle, int64_t day, int place, int64_t *before, int64_t *after)
{
    if (cycle == CYCLE_WEEKDAY) {
        *before = day - modulo(place_in_cycle(cycle, day) - place, 7);
        *after = *before + 7;
        return;
    }
    int64_t month = month_of(day);
    int day_of_month = place, period = 1;
    if (cycle == CYCLE_MONTH) {
        month -= modulo(place_in_cycle(cycle, day) - place, 12);
        day_of_month = place_in_cycle(CYCLE_DAY_OF_MONTH, day);
        period = 12;
    } else if (day_in_month(month, place) > day) {
        month--;
    }
    *before = day_in_month(month, day_of_month);
    *after = day_in_month(month + period, day_of_month);
}

static int64_t year_start(int64_t day)
{
    int64_t month = month_of(day);
    return first_day_of(month - modulo(month + 2, 12));
}

static int64_t part_of_day(DatePart part, int64_t day)
{
    int64_t month = month_of(day), year = 2000 + floor_divide(month + 2, 12);
    int64_t month_in_year = modulo(month + 2, 12), weekday = place_in_cycle(CYCLE_WEEKDAY, day);
    switch (part) {
    case PART_YEAR:
        return year;
    case PART_QUARTER:
        return month_in_year / 3 + 1;
    case PART_MONTH:
        return month_in_year + 1;
    case PART_YEAR_AND_MONTH:
        return 100 * year + month_in_year + 1;
    case PART_ISO_WEEK: /* a week belongs to the year of its Thursday */
        return (day - weekday + 4 - year_start(day - weekday + 4)) / 7 + 1;
    case PART_DAY:
        return day - first_day_of(month) + 1;
    case PART_ISO_WEEKDAY:
        return weekday;
    case PART_WEEKDAY:
        return weekday % 7;
    case PART_YEAR_START:
        return year_start(day);
    case PART_QUARTER_START:
        return first_day_of(month - month_in_year % 3);
    case PART_MONTH_START:
        return first_day_of(month);
    case PART_MONTH_END:
        return first_day_of(month + 1) - 1;
    case PART_WEEK_START:
        return day - weekday + 1;
    default:
        return day;
    }
}

double date_part(DatePart part, double moment)
{
    double day = floor(moment / MICROSECONDS_PER_DAY), hour = floor(moment / 3600e6);
    if (!(fabs(day) < MAX_DAY))
        return NAN;
    if (part == PART_HOUR_START)
        return hour * 3600e6;
    if (part == PART_HOUR || part == PART_MINUTE)
        return part == PART_HOUR ? hour - 24 * day : floor(moment / 60e6) - 60 * hour;
    return (double)part_of_day(part, (int64_t)day) *
           (part >= PART_YEAR_START ? MICROSECONDS_PER_DAY : 1);
}

const char *date_part_name(DatePart part)
{
    static const char *const NAMES[PART_COUNT] = {"",
                                                  "year",
                                                  "quarter",
                                                  "month",
                                                  "year and month",
                                                  "ISO week",
                                                  "day of the month",
                                                  "ISO weekday",
                                                  "weekday",
                                                  "hour",
                                                  "minute",
                                                  "start of the year",
                                                  "start of the quarter",
                                                  "start of the month",
                                                  "end of the month",
                                                  "start of the week",
                                                  "start of the day",
                                                  "start of the hour"};
    return NAMES[part];
}
