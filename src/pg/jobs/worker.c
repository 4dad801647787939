/*
 * The job worker. A process runs one job, so nothing that a job leaves behind reaches the next
 * submitter's. It starts its successor, and none stays when the queue is empty.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/jobs/jobs.h"
#include "pg/jobs/launch.h"
#include "pg/jobs/status.h"
#include "pg/util/query.h"
#include "pg/util/session.h"
#include "pg/util/settings.h"

PGDLLEXPORT void dpsynth_job_main(Datum database);

static int64 claimed_job;

static void begin_transaction(void)
{
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
}

static void commit_transaction(void)
{
    PopActiveSnapshot();
    CommitTransactionCommand();
}

/*
 * The postmaster restarts a worker that fails, which carries the queue past a killed job. One that
 * fails with no job, as when its database is gone, would fail again for ever.
 */
static void stay_down_without_job(int status, Datum unused)
{
    if (status != 0 && !claimed_job)
        proc_exit(0);
}

static void connect_worker(Oid database)
{
    on_proc_exit(stay_down_without_job, 0);
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_OVERRIDE);
    forget_login_settings();
}

static void claim_job(void)
{
    if (!OidIsValid(get_extension_oid("dpsynth", true)))
        return;
    QueryResult next =
        catalog_query("SELECT dpsynth.next_job($1)", ARGUMENTS(bigint_argument(max_jobs)));
    bool is_null;
    int64 job = DatumGetInt64(result_value(&next, 0, 0, &is_null));
    if (is_null)
        return;
    catalog_query(
        "UPDATE dpsynth.job_store "
        "SET state = 'running', started_at = clock_timestamp(), segment = $2 WHERE id = $1",
        ARGUMENTS(bigint_argument(job), bigint_argument(publish_status(job))));
    claimed_job = job;
}

/* The model and the job's outcome commit together. */
static void run_job(void)
{
    enum {
        MODEL_NAME,
        SOURCE,
        EPSILON,
        DELTA,
        METHOD,
        OPTIONS,
        ROLE,
        SESSION_ROLE,
        SETTINGS,
        PRIVILEGED_SETTINGS
    };
    begin_transaction();
    pgstat_report_activity(STATE_RUNNING, psprintf("dpsynth job " INT64_FORMAT, claimed_job));
    if (has_queued_jobs())
        launch_worker();
    QueryResult job = catalog_query(
        "SELECT model_name, source, epsilon, delta, method, options, submitted_by, session_role, "
        "settings, privileged_settings FROM dpsynth.job_store WHERE id = $1",
        ARGUMENTS(bigint_argument(claimed_job)));
    TrainingRequest request = {
        .model_name = result_text(&job, 0, MODEL_NAME),
        .source = DatumGetObjectId(result_value(&job, 0, SOURCE, NULL)),
        .epsilon = DatumGetFloat8(result_value(&job, 0, EPSILON, NULL)),
        .delta = DatumGetFloat8(result_value(&job, 0, DELTA, NULL)),
        .method = result_text(&job, 0, METHOD),
        .options = result_text(&job, 0, OPTIONS),
    };

    /* Connecting as the submitter would shut out roles that cannot log in. */
    Oid session_role = DatumGetObjectId(result_value(&job, 0, SESSION_ROLE, NULL));
    SetConfigOption("session_authorization", GetUserNameFromId(session_role, false), PGC_SUSET,
                    PGC_S_SESSION);
    SavedRole saved = become_role(DatumGetObjectId(result_value(&job, 0, ROLE, NULL)));
    apply_settings(result_value(&job, 0, PRIVILEGED_SETTINGS, NULL), PGC_SUSET);
    apply_settings(result_value(&job, 0, SETTINGS, NULL), PGC_USERSET);
    check_job_source(request.source);
    Oid model = train_model(&request);
    restore_role(saved);

    catalog_query("SELECT dpsynth.finish_job($1, 'done', $2)",
                  ARGUMENTS(bigint_argument(claimed_job), oid_argument(model)));
    commit_transaction();
}

static void record_failure(const ErrorData *error)
{
    begin_transaction();
    catalog_query("SELECT dpsynth.finish_job($1, $2, NULL, $3, $4, $5, $6)",
                  ARGUMENTS(bigint_argument(claimed_job),
                            text_argument(error->sqlerrcode == ERRCODE_QUERY_CANCELED ? "cancelled"
                                                                                      : "failed"),
                            text_argument(unpack_sql_state(error->sqlerrcode)),
                            text_argument(error->message), text_argument(error->detail),
                            text_argument(error->hint)));
    commit_transaction();
}

/* Returns the error that ended the job, if any. */
static ErrorData *attempt_job(void)
{
    ErrorData *volatile error = NULL;
    PG_TRY();
    {
        run_job();
        HOLD_CANCEL_INTERRUPTS();
    }
    PG_CATCH();
    {
        HOLD_CANCEL_INTERRUPTS();
        HOLD_INTERRUPTS();
        EmitErrorReport();
        MemoryContextSwitchTo(TopMemoryContext);
        error = CopyErrorData();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    return error;
}

void dpsynth_job_main(Datum database)
{
    connect_worker(DatumGetObjectId(database));
    begin_transaction();
    claim_job();
    commit_transaction();
    if (!claimed_job)
        return;

    const ErrorData *error = attempt_job();
    if (error)
        record_failure(error);

    begin_transaction();
    bool has_more = has_queued_jobs();
    commit_transaction();
    /* With no slot free for a successor, a restart reuses this one. */
    if (has_more && !launch_worker())
        proc_exit(1);
}
