/* Public tables in training: their rows, how popular each is, and the columns that they lend. */
#pragma once

#include "model/lookup.h"
#include "pg/train/cascade/tables.h"
#include "privacy/unit_sums.h"

/* Into the table's links, from the active snapshot. */
void read_public_rows(const SourceTable *table);

/* By link of the table; NULL for a link that is no lookup. */
Lookup **open_lookups(const Tables *tables, const SourceTable *table);

/* Whether a public table has too many rows for its key to be a trait. */
bool needs_popularity(const Tables *tables, const Link *link);
void set_popularity(const Tables *tables, Link *link, NoisySums counts);

/* Their features are left to the caller. */
void choose_traits(const Tables *tables, const SourceTable *table, Link *link,
                   const Lookup *lookup);
