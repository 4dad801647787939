/* Columns whose values go with those of a key. */
#pragma once

#include "discovery/search.h"

/* A key that gives a value, or allows only a few of many. */
void find_lookups(Discovery *discovery);

/* A key that confines a number to a small part of its range, as a town does a latitude. */
void find_clusters(Discovery *discovery);
