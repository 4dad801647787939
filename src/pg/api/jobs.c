/* The SQL functions of background trainings. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "pg/jobs/jobs.h"
#include "pg/jobs/launch.h"
#include "pg/jobs/status.h"
#include "pg/jobs/turns.h"

PG_FUNCTION_INFO_V1(dpsynth_cancel);
Datum dpsynth_cancel(PG_FUNCTION_ARGS)
{
    PG_RETURN_BOOL(cancel_job(PG_GETARG_INT64(0)));
}

/* For a job that is queued or running. Looking at one that has no worker also starts one. */
PG_FUNCTION_INFO_V1(dpsynth_job_status);
Datum dpsynth_job_status(PG_FUNCTION_ARGS)
{
    JobStatus status = {0};
    /* The primary's workers are out of a standby's sight. */
    JobLife life =
        RecoveryInProgress() ? JOB_NOT_RUNNING : read_status(PG_GETARG_INT64(0), &status);
    bool is_absent = life != JOB_RUNNING;
    if (is_absent && MyBackendType != B_BG_WORKER)
        resume_jobs();

    TupleDesc description;
    get_call_result_type(fcinfo, NULL, &description);
    Datum values[] = {BoolGetDatum(life == JOB_INTERRUPTED), Int32GetDatum(status.pid),
                      CStringGetTextDatum(status.stage), Float8GetDatum(status.fraction)};
    bool nulls[] = {false, is_absent, is_absent, is_absent};
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(description), values, nulls));
}

PG_FUNCTION_INFO_V1(dpsynth_jobs_are_moving);
Datum dpsynth_jobs_are_moving(PG_FUNCTION_ARGS)
{
    PG_RETURN_BOOL(turns_are_moving());
}
