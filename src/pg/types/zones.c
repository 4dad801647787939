#include "pg/types/zones.h"

#include <math.h>

#include "datatype/timestamp.h"

#define UNIX_SECONDS_AT_EPOCH ((double)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

pg_tz *find_time_zone(const char *name)
{
    pg_tz *zone = pg_tzset(name);
    if (!zone)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("time zone \"%s\" is not known", name),
                errhint("pg_timezone_names lists the zones."));
    return zone;
}

double zone_offset(const pg_tz *zone, double moment)
{
    if (!zone || !(fabs(moment) < 0x1p63))
        return 0;
    pg_time_t seconds = (pg_time_t)(floor(moment / USECS_PER_SEC) + UNIX_SECONDS_AT_EPOCH), change;
    long offset, next_offset;
    int is_summer, next_is_summer;
    int status = pg_next_dst_boundary(&seconds, &offset, &is_summer, &change, &next_offset,
                                      &next_is_summer, zone);
    return status < 0 ? 0 : (double)offset * USECS_PER_SEC;
}

double local_zone_offset(const pg_tz *zone, double local)
{
    return zone_offset(zone, local - zone_offset(zone, local));
}
