/* Rules between two columns that leave their features as they are. */
#pragma once

#include "discovery/search.h"

/* Columns that are NULL in the same rows. */
void find_shared_nulls(Discovery *discovery);

/* A column that is never below another, although their ranges overlap. */
void find_orders(Discovery *discovery);

/* The same for these two columns. False if their order does not hold. */
bool keep_order(Discovery *discovery, Probe *probe, const Probe *lower);
