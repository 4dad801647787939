#include "pg/jobs/worker.h"

#include "access/xact.h"
#include "catalog/namespace.h"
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
#include "pg/jobs/turns.h"
#include "pg/store/replica_counts.h"
#include "pg/store/store.h"
#include "pg/util/progress.h"
#include "pg/util/query.h"
#include "pg/util/session.h"
#include "pg/util/settings.h"

static int64 claimed_job; /* until its outcome is recorded */
static bool is_charged;
static bool is_yielding; /* its slot, for another job's charge */
static ErrorData *fatal_error;
static emit_log_hook_type next_log_hook;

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
 * Hands the turn on, however the process ends. The postmaster restarts a worker that exits with 1,
 * in the same slot, so that is how the last one carries on when it can start no other.
 */
static void leave(int status, Datum unused)
{
    if (claimed_job)
        join_line(MyDatabaseId);
    TurnEnd end = end_turn();
    bool is_handed_on =
        !OidIsValid(end.next_database) || (!is_yielding && launch_worker(end.next_database));
    int wanted_status = !is_handed_on && end.was_last;
    if (status != wanted_status)
        proc_exit(wanted_status);
}

static void connect_worker(Oid database)
{
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_OVERRIDE);
#if PG_VERSION_NUM >= 170000
    /* The job gets its submitter's, and keeping the queue gets none. */
    SetConfigOption("transaction_timeout", "0", PGC_USERSET, PGC_S_SESSION);
#endif
    forget_login_settings();
}

/* A training reports nothing until it has paid. */
static void note_progress(const char *stage, double fraction)
{
    if (!is_charged)
        set_turns_stalled(false);
    is_charged = true;
    update_status(stage, fraction);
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

static Oid do_work(const TrainingRequest *request, int replicas)
{
    if (replicas == 0) {
        check_job_sources(request);
        return train_model(request);
    }
    Oid model = find_model(request->model_name);
    set_replica_count(model, replicas);
    return model;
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
        PRIVILEGED_SETTINGS,
        SOURCE_SCHEMA,
        REPLICAS
    };
    begin_transaction();
    pgstat_report_activity(STATE_RUNNING, psprintf("dpsynth job " INT64_FORMAT, claimed_job));
    if (has_queued_jobs())
        launch_worker(MyDatabaseId);
    QueryResult job = catalog_query(
        "SELECT model_name, source, epsilon, delta, method, options, submitted_by, session_role, "
        "settings, privileged_settings, source_schema, replicas "
        "FROM dpsynth.job_store WHERE id = $1",
        ARGUMENTS(bigint_argument(claimed_job)));
    TrainingRequest request = {
        .model_name = result_text(&job, 0, MODEL_NAME),
        .source = DatumGetObjectId(result_value(&job, 0, SOURCE, NULL)),
        .epsilon = DatumGetFloat8(result_value(&job, 0, EPSILON, NULL)),
        .delta = DatumGetFloat8(result_value(&job, 0, DELTA, NULL)),
        .method = result_text(&job, 0, METHOD),
        .options = result_text(&job, 0, OPTIONS),
    };
    const char *source_schema = result_text(&job, 0, SOURCE_SCHEMA);
    if (source_schema)
        request.source_schema = get_namespace_oid(source_schema, false);

    /* Connecting as the submitter would shut out roles that cannot log in. */
    Oid session_role = DatumGetObjectId(result_value(&job, 0, SESSION_ROLE, NULL));
    SetConfigOption("session_authorization", GetUserNameFromId(session_role, false), PGC_SUSET,
                    PGC_S_SESSION);
    SavedRole saved = become_role(DatumGetObjectId(result_value(&job, 0, ROLE, NULL)));
    apply_settings(result_value(&job, 0, PRIVILEGED_SETTINGS, NULL), PGC_SUSET);
    apply_settings(result_value(&job, 0, SETTINGS, NULL), PGC_USERSET);
    /* Audit modules are loaded this way, and must see the source being read. */
    process_session_preload_libraries();
    listen_to_progress(note_progress);
    Oid model = do_work(&request, DatumGetInt32(result_value(&job, 0, REPLICAS, NULL)));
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

/* The ledger found no slot for its worker, and so charged nothing. */
static bool must_wait_for_slot(const ErrorData *error)
{
    return error->sqlerrcode == ERRCODE_INSUFFICIENT_RESOURCES && !is_charged;
}

static void requeue_job(void)
{
    begin_transaction();
    catalog_query("UPDATE dpsynth.job_store "
                  "SET state = 'queued', started_at = NULL, segment = NULL WHERE id = $1",
                  ARGUMENTS(bigint_argument(claimed_job)));
    commit_transaction();
    /* A cancel that came meanwhile has told its caller that the job stops. */
    if (QueryCancelPending) {
        begin_transaction();
        cancel_job(claimed_job);
        commit_transaction();
    }
    is_yielding = true;
    set_turns_stalled(true);
}

/* An error that ends the process, as transaction_timeout does, cannot be caught. */
static void note_fatal_error(ErrorData *error)
{
    if (error->elevel == FATAL && error->sqlerrcode != ERRCODE_ADMIN_SHUTDOWN && !fatal_error) {
        fatal_error = MemoryContextAllocZero(TopMemoryContext, sizeof *fatal_error);
        fatal_error->sqlerrcode = error->sqlerrcode;
        /* The message id is the format string, which holds no value of a row. */
        fatal_error->message = MemoryContextStrdup(TopMemoryContext, error->message_id);
    }
    if (next_log_hook)
        next_log_hook(error);
}

static void record_fatal_error(int status, Datum unused)
{
    if (!fatal_error || !claimed_job)
        return;
    AbortOutOfAnyTransaction();
    record_failure(fatal_error);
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
        MemoryContextSwitchTo(TopMemoryContext);
        error = CopyErrorData();
        if (!must_wait_for_slot(error))
            EmitErrorReport();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    return error;
}

void dpsynth_job_main(Datum database)
{
    join_line(DatumGetObjectId(database));
    Oid turn = take_turn();
    if (!OidIsValid(turn))
        return;
    before_shmem_exit(leave, 0);
    connect_worker(turn);
    begin_transaction();
    claim_job();
    commit_transaction();
    if (!claimed_job)
        return;

    next_log_hook = emit_log_hook;
    emit_log_hook = note_fatal_error;
    before_shmem_exit(record_fatal_error, 0);
    const ErrorData *error = attempt_job();
    if (error && must_wait_for_slot(error))
        requeue_job();
    else if (error)
        record_failure(error);
    claimed_job = 0;

    begin_transaction();
    if (has_queued_jobs())
        join_line(MyDatabaseId);
    commit_transaction();
}
