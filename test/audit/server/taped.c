/* The tape's controls, for test_replay.py. */
#include "postgres.h"

#include "fmgr.h"

#include "base/random.h"
#include "support/tape.h"

static Random entropy;

/* The public seed and the labels' hashes must be the same in both trainings. */
void __wrap_strong_random(void *bytes, size_t length);
void __wrap_strong_random(void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_bits(&entropy);
}

/* tape_start(replaying boolean, extra_units integer) */
PG_FUNCTION_INFO_V1(tape_start);
Datum tape_start(PG_FUNCTION_ARGS)
{
    entropy = (Random){1};
    if (PG_GETARG_BOOL(0))
        tape_replay();
    else
        tape_record();
    tape_set_extra_units(PG_GETARG_INT32(1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(tape_finish);
Datum tape_finish(PG_FUNCTION_ARGS)
{
    PG_RETURN_FLOAT8(tape_finish_replay());
}
