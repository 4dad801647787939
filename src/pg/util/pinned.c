#include "pg/util/pinned.h"

#include "utils/guc.h"

#include "base/common.h"
#include "pg/util/query.h"

static const char *const PINNED_SETTINGS[][2] = {
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "1"},
    {"bytea_output", "hex"},
    {"lc_monetary", "C"},
    {"lc_numeric", "C"},
    {"lc_time", "C"},
    {"array_nulls", "on"},
    {"xmloption", "content"},
    {"standard_conforming_strings", "on"},
    {"transform_null_equals", "off"},
    {"quote_all_identifiers", "off"},
};

/* This runs for each value, and looking is cheaper than setting. */
static void pin_if_different(const char *name, const char *value)
{
    if (strcmp(GetConfigOption(name, false, false), value) != 0)
        pin_setting(name, value);
}

int pin_settings_in_zone(const char *time_zone)
{
    int level = NewGUCNestLevel();
    pin_if_different("TimeZone", time_zone);
    for (int i = 0; i < COUNT_OF(PINNED_SETTINGS); i++)
        pin_if_different(PINNED_SETTINGS[i][0], PINNED_SETTINGS[i][1]);
    return level;
}

int pin_settings(void)
{
    return pin_settings_in_zone("UTC");
}

int pin_settings_for_sql(const char *time_zone)
{
    int level = pin_settings_in_zone(time_zone);
    pin_setting("search_path", "pg_catalog, pg_temp");
    return level;
}

void unpin_settings(int level)
{
    AtEOXact_GUC(false, level);
}
