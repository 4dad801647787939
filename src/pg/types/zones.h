/* Time zones. Times are in microseconds from PostgreSQL's epoch. */
#pragma once

#include "postgres.h"

#include "pgtime.h"

/* An error if the server knows no such zone. */
pg_tz *find_time_zone(const char *name);

/* How far the zone's clocks are ahead of UTC at this moment. 0 without a zone. Never fails. */
double zone_offset(const pg_tz *zone, double moment);
/* The same, at the moment when they show this time. */
double local_zone_offset(const pg_tz *zone, double local);
