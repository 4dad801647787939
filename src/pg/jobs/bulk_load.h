/*
 * Filling a schema's new tables in one pass. Reading the relations one by one would make each
 * person's rows again for every table.
 */
#pragma once

#include "pg/jobs/table_set.h"

/* False if a table has a column that needs a cast, or an event trigger has added to it. */
bool can_bulk_load(const TableSet *set);

/* For tables that the current user has just made, and models that cannot change meanwhile. */
void bulk_load(const TableSet *set);
