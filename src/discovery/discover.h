/*
 * Finds, privately, the structure that a table has but does not declare, and gives its columns the
 * transforms that express it. docs/internals/discovery.md describes the findings.
 */
#pragma once

#include "discovery/probes.h"
#include "privacy/curator.h"

/* The share of a table's budget that the curator is to be given. Most of it comes back. */
#define DISCOVERY_SHARE 0.4

/* Whether the columns and the options leave anything to look for. */
bool may_discover(const Probes *probes);

/*
 * Changes the schema. Features keep their indexes, and new ones come after them. The curator holds
 * the rows as the probes' own schema encodes them, and is not yet calibrated.
 */
void discover(Schema *schema, const Probes *probes, Curator *curator, int max_rows_per_unit);
