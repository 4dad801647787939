#include "pg/ledger/commit.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define SLOT_POLL_MILLISECONDS 20

/* In shared memory. The caller reads the answer only after the worker has exited. */
typedef struct Request {
    Oid database;
    PGPROC *caller;
    int caller_pid;
    int argument_count;

    bool is_committed;
    int64 result;
    int error_code;
    char error_message[512];

    char text[]; /* the statement, then the type and serialised value of each argument */
} Request;

/* ALTER DATABASE and ALTER ROLE settings reach the worker, and must not weaken or stop it. */
static const char *const WORKER_SETTINGS[][2] = {
    {"synchronous_commit", "on"},
    {"default_transaction_read_only", "off"},
    {"default_transaction_isolation", "read committed"},
    {"lock_timeout", "10s"},
    {"jit", "off"},
};

static dsm_segment *write_request(const char *sql, const Argument *arguments)
{
    int16 length;
    bool by_value;
    int count = 0;
    Size size = sizeof(Request) + strlen(sql) + 1;
    for (; OidIsValid(arguments[count].type); count++) {
        const Argument *argument = &arguments[count];
        get_typlenbyval(argument->type, &length, &by_value);
        size +=
            sizeof(Oid) + datumEstimateSpace(argument->value, argument->is_null, by_value, length);
    }

    dsm_segment *segment = dsm_create(size, 0);
    Request *request = dsm_segment_address(segment);
    *request = (Request){MyDatabaseId, MyProc, MyProcPid, count};
    char *cursor = stpcpy(request->text, sql) + 1;
    for (const Argument *argument = arguments; argument < arguments + count; argument++) {
        memcpy(cursor, &argument->type, sizeof(Oid));
        cursor += sizeof(Oid);
        get_typlenbyval(argument->type, &length, &by_value);
        datumSerialize(argument->value, argument->is_null, by_value, length, &cursor);
    }
    return segment;
}

static Argument *read_arguments(Request *request)
{
    Argument *arguments = palloc0((request->argument_count + 1) * sizeof(Argument));
    char *cursor = request->text + strlen(request->text) + 1;
    for (int i = 0; i < request->argument_count; i++) {
        memcpy(&arguments[i].type, cursor, sizeof(Oid));
        cursor += sizeof(Oid);
        arguments[i].value = datumRestore(&cursor, &arguments[i].is_null);
    }
    return arguments;
}

static void run_request(Request *request)
{
    for (size_t i = 0; i < lengthof(WORKER_SETTINGS); i++)
        SetConfigOption(WORKER_SETTINGS[i][0], WORKER_SETTINGS[i][1], PGC_SUSET, PGC_S_OVERRIDE);
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    QueryResult result = catalog_query(request->text, read_arguments(request));
    request->result = DatumGetInt64(result_value(&result, 0, 0, NULL));
    PopActiveSnapshot();
    CommitTransactionCommand();
    /* A wait for a synchronous standby that was cut short returns as if it had succeeded. */
    CHECK_FOR_INTERRUPTS();
    request->is_committed = true;
}

PGDLLEXPORT void dpsynth_commit_worker(Datum handle);
void dpsynth_commit_worker(Datum handle)
{
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    dsm_segment *segment = dsm_attach(DatumGetUInt32(handle));
    if (!segment)
        return;
    Request *request = dsm_segment_address(segment);
    /* In one lock group, the deadlock detector sees the caller waiting wherever the worker does. */
    if (!BecomeLockGroupMember(request->caller, request->caller_pid))
        return;
    BackgroundWorkerInitializeConnectionByOid(request->database, InvalidOid,
                                              BGWORKER_BYPASS_ALLOWCONN);
    PG_TRY();
    {
        run_request(request);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(TopMemoryContext);
        const ErrorData *error = CopyErrorData();
        int length =
            pg_mbcliplen(error->message, strlen(error->message), sizeof request->error_message - 1);
        memcpy(request->error_message, error->message, length);
        request->error_code = error->sqlerrcode;
        PG_RE_THROW();
    }
    PG_END_TRY();
}

static BackgroundWorkerHandle *start_worker(dsm_segment *segment, TimestampTz give_up_at)
{
    BackgroundWorker worker = {
        .bgw_name = "dpsynth ledger",
        .bgw_type = "dpsynth ledger",
        .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
        .bgw_start_time = BgWorkerStart_RecoveryFinished,
        .bgw_restart_time = BGW_NEVER_RESTART,
        .bgw_library_name = "$libdir/dpsynth",
        .bgw_function_name = "dpsynth_commit_worker",
        .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment)),
        .bgw_notify_pid = MyProcPid,
    };
    BackgroundWorkerHandle *handle;
    while (!RegisterDynamicBackgroundWorker(&worker, &handle)) {
        if (GetCurrentTimestamp() > give_up_at)
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                    errmsg("no background worker slot is free to write the privacy ledger"),
                    errdetail("Nothing was charged or changed."),
                    errhint("Try again later, or raise max_worker_processes."));
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                        SLOT_POLL_MILLISECONDS, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
    return handle;
}

/* The caller's locks are about to go, and a commit after that would escape their protection. */
static void stop_worker(int code, Datum handle)
{
    HOLD_INTERRUPTS();
    TerminateBackgroundWorker((BackgroundWorkerHandle *)DatumGetPointer(handle));
    WaitForBackgroundWorkerShutdown((BackgroundWorkerHandle *)DatumGetPointer(handle));
    RESUME_INTERRUPTS();
}

int64 commit_apart(const char *sql, const Argument *arguments, TimestampTz give_up_at)
{
    BecomeLockGroupLeader();
    dsm_segment *segment = write_request(sql, arguments);
    BackgroundWorkerHandle *worker = start_worker(segment, give_up_at);
    PG_ENSURE_ERROR_CLEANUP(stop_worker, PointerGetDatum(worker));
    {
        if (WaitForBackgroundWorkerShutdown(worker) == BGWH_POSTMASTER_DIED)
            proc_exit(1);
    }
    PG_END_ENSURE_ERROR_CLEANUP(stop_worker, PointerGetDatum(worker));

    const Request *request = dsm_segment_address(segment);
    if (request->error_code)
        ereport(ERROR, errcode(request->error_code),
                errmsg("could not write the privacy ledger: %s", request->error_message));
    if (!request->is_committed)
        ereport(ERROR, errcode(ERRCODE_T_R_STATEMENT_COMPLETION_UNKNOWN),
                errmsg("the worker that writes the privacy ledger ended without an answer"),
                errhint("The server log says why. Look in dpsynth.ledger and dpsynth.budgets "
                        "before you try again."));
    int64 result = request->result;
    dsm_detach(segment);
    return result;
}
