/* Fixing TimeZone, DateStyle and whatever else changes how values print, parse or compare. */
#pragma once

#include "postgres.h"

/* Each returns the level to give to unpin_settings. An error unpins too. */
int pin_settings_in_zone(const char *time_zone);
/* In UTC. */
int pin_settings(void);
/* With a search path under which names print with their schemas. */
int pin_settings_for_sql(const char *time_zone);

void unpin_settings(int level);
