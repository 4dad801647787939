#include "pg/jobs/jobs.h"

#include <signal.h>

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "pg/jobs/launch.h"
#include "pg/jobs/status.h"
#include "pg/store/replica_counts.h"
#include "pg/train/source.h"
#include "pg/util/names.h"
#include "pg/util/query.h"
#include "pg/util/session.h"

static void check_job_source(Oid source)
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

void check_job_sources(const TrainingRequest *request)
{
    ListCell *source;
    foreach(source, training_sources(request))
        check_job_source(lfirst_oid(source));
}

/* `replicas` is 0 for a training. */
static int64 queue_job(const TrainingRequest *request, int replicas)
{
    QueryResult job = catalog_query(
        "INSERT INTO dpsynth.job_store (model_name, source, epsilon, delta, method, options, "
        "submitted_by, session_role, settings, privileged_settings, source_schema, replicas) "
        "VALUES ($1, $2, $3, $4, $5, $6::jsonb, $7, $8, $9, $10, $11, nullif($12, 0)) "
        "RETURNING id",
        ARGUMENTS(text_argument(request->model_name), oid_argument(request->source),
                  double_argument(request->epsilon), double_argument(request->delta),
                  text_argument(request->method), text_argument(request->options),
                  oid_argument(GetUserId()), oid_argument(GetSessionUserId()),
                  {TEXTARRAYOID, session_settings(PGC_USERSET)},
                  {TEXTARRAYOID, session_settings(PGC_SUSET)},
                  text_argument(get_namespace_name(request->source_schema)),
                  bigint_argument(replicas)));
    launch_worker_at_commit();
    return DatumGetInt64(result_value(&job, 0, 0, NULL));
}

int64 submit_job(const TrainingRequest *request)
{
    check_training(request);
    check_job_sources(request);
    return queue_job(request, 0);
}

int64 submit_replication(Oid model, int replicas)
{
    check_replica_count(model, replicas);
    if (get_rel_persistence(model) == RELPERSISTENCE_TEMP)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a background job cannot read temporary model \"%s\"", get_rel_name(model)),
                errhint("Use dpsynth_replicate."));
    TrainingRequest request = {relation_sql_name(model), .method = "replicate", .options = "{}"};
    return queue_job(&request, replicas);
}

bool cancel_job(int64 job)
{
    run_query("SELECT dpsynth.find_job($1)", ARGUMENTS(bigint_argument(job)));
    if (catalog_query("SELECT dpsynth.finish_job(id, 'cancelled') FROM "
                      "(SELECT id FROM dpsynth.job_store WHERE id = $1 AND state = 'queued' "
                      "FOR UPDATE) AS queued",
                      ARGUMENTS(bigint_argument(job)))
            .count > 0)
        return true;
    /* The process runs no other job, so a late signal cannot stop the wrong one. */
    JobStatus status;
    return read_status(job, &status) == JOB_RUNNING && kill(status.pid, SIGINT) == 0;
}
