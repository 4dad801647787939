/* The function whose scans the planner replaces with a node that streams. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

extern PGDLLEXPORT Datum dpsynth_sample(PG_FUNCTION_ARGS);
