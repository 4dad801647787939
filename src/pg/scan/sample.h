/* A call of dpsynth_sample, whether the function runs it or the plan node of sample_scan.h. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "pg/scan/stream.h"

enum {
    MODEL_ARGUMENT,
    COUNT_ARGUMENT, /* a scale, in dpsynth.scaled_rows */
    SEED_ARGUMENT,
    GIVEN_ARGUMENT,
    FIRST_ROW_ARGUMENT
};

/* The model that a scan read last, which it keeps to when it is run again with new arguments. */
typedef struct SampledModel {
    MemoryContext memory; /* an empty context that lasts as long as the scan */
    Oid relation;
    const Model *model;
} SampledModel;

/* Locks the relation that a call names. */
Oid find_sampled_model(FunctionCallInfo fcinfo);

/* Checks a call's arguments and the caller's rights, and opens its rows. `last` may be NULL. */
RowStream open_sample(FunctionCallInfo fcinfo, TupleDesc description, const Bitmapset *needed,
                      SampledModel *last);
