/* The weekday, time of day, day of the month and season of dates and timestamps. */
#pragma once

#include "discovery/search.h"

void find_calendars(Discovery *discovery);
