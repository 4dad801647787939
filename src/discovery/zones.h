/* The time zone in which the people behind a timestamp with time zone keep their hours. */
#pragma once

#include "discovery/search.h"

/* The first of the column's zones, unless the hours of its rows clearly speak for another. */
const Zone *choose_zone(Discovery *discovery, const Probe *probe);
