/* dpsynth_sample, for the plan node that streams it. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "pg/scan/stream.h"

extern PGDLLEXPORT Datum dpsynth_sample(PG_FUNCTION_ARGS);

/* Checks a call's arguments and the caller's rights, and opens its rows. */
RowStream open_sample(FunctionCallInfo fcinfo, TupleDesc description, const Bitmapset *needed);

/* Call it once, when the library loads. */
void install_sample_scan(void);
