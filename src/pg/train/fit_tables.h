/* Trains the tables one after the other, each given its ancestors, on one budget and one snapshot.
 */
#pragma once

#include "methods/method.h"
#include "pg/train/cascade/tables.h"

/* Raises what reading the tables would, and reads no private row. */
void check_tables_readable(const Tables *tables);

/* On the active snapshot, which must be the one that fit_tables will have. */
void read_public_tables(const Tables *tables);

/* On the active snapshot. Spends the whole guarantee, and completes every model. */
void fit_tables(const Tables *tables, const Method *method, Guarantee guarantee);
