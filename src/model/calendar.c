#include "model/calendar.h"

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
