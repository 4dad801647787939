#include "pg/jobs/jobs.h"

#include <signal.h>

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "pg/jobs/launch.h"
#include "pg/jobs/status.h"
#include "pg/train/source.h"
#include "pg/util/query.h"
#include "pg/util/session.h"

void check_job_source(Oid source)
{
    lock_source(source);
    if (get_rel_persistence(source) == RELPERSISTENCE_TEMP)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a background job cannot read temporary table \"%s\"", get_rel_name(source)),
                errhint("Use dpsynth_train."));
    if (rows_depend_on_connection(source))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a background job might read other rows of \"%s\" than this session",
                       get_rel_name(source)),
                errdetail("A policy or view of it calls a function that is not PARALLEL SAFE."),
                errhint("Use dpsynth_train, or mark the function PARALLEL SAFE if it depends on "
                        "nothing of the session but its roles and settings."));
}

PG_FUNCTION_INFO_V1(dpsynth_train_async);

Datum dpsynth_train_async(PG_FUNCTION_ARGS)
{
    TrainingRequest request = training_request(fcinfo);
    check_training(&request);
    check_job_source(request.source);
    QueryResult job = catalog_query(
        "INSERT INTO dpsynth.job_store (model_name, source, epsilon, delta, method, options, "
        "submitted_by, session_role, settings, privileged_settings) "
        "VALUES ($1, $2, $3, $4, $5, $6::jsonb, $7, $8, $9, $10) RETURNING id",
        ARGUMENTS(text_argument(request.model_name), oid_argument(request.source),
                  double_argument(request.epsilon), double_argument(request.delta),
                  text_argument(request.method), text_argument(request.options),
                  oid_argument(GetUserId()), oid_argument(GetSessionUserId()),
                  {TEXTARRAYOID, session_settings(PGC_USERSET)},
                  {TEXTARRAYOID, session_settings(PGC_SUSET)}));
    launch_worker_at_commit();
    return result_value(&job, 0, 0, NULL);
}

PG_FUNCTION_INFO_V1(dpsynth_cancel);

Datum dpsynth_cancel(PG_FUNCTION_ARGS)
{
    int64 job = PG_GETARG_INT64(0);

    run_query("SELECT dpsynth.find_job($1)", ARGUMENTS(bigint_argument(job)));
    if (catalog_query("SELECT dpsynth.finish_job(id, 'cancelled') FROM "
                      "(SELECT id FROM dpsynth.job_store WHERE id = $1 AND state = 'queued' "
                      "FOR UPDATE) AS queued",
                      ARGUMENTS(bigint_argument(job)))
            .count > 0)
        PG_RETURN_BOOL(true);
    /* The process runs no other job, so a late signal cannot stop the wrong one. */
    JobStatus status;
    PG_RETURN_BOOL(read_status(job, &status) == JOB_RUNNING && kill(status.pid, SIGINT) == 0);
}

PG_FUNCTION_INFO_V1(dpsynth_job_status);

/* For a job that is queued or running. Looking at one that has no worker also starts one. */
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
