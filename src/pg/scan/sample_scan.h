/*
 * A plan node for dpsynth_sample in FROM. PostgreSQL's own Function Scan stores all of a function's
 * rows before it returns the first; this one streams, and builds only the columns in use.
 */
#pragma once

#include "postgres.h"

#include "fmgr.h"

/*
 * Call it once, when the library loads, with the function whose scans it takes over. It needs no
 * preloading: the planner loads the library to call that function's support function first.
 */
void install_sample_scan(PGFunction sample);
