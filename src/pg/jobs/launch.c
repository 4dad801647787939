#include "pg/jobs/launch.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/jobs/turns.h"
#include "pg/util/query.h"

#define RESUME_INTERVAL_MS 2000

static BackgroundWorker describe_worker(const char *name, const char *function)
{
    BackgroundWorker worker = {
        .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
        .bgw_start_time = BgWorkerStart_RecoveryFinished,
        /* After a crash, or any exit status but 0. */
        .bgw_restart_time = 1,
        .bgw_library_name = "dpsynth",
    };
    strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
    strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
    return worker;
}

bool launch_worker(Oid database)
{
    BackgroundWorker worker = describe_worker("dpsynth job", "dpsynth_job_main");
    worker.bgw_main_arg = ObjectIdGetDatum(database);
    if (RegisterDynamicBackgroundWorker(&worker, NULL))
        return true;
    join_line(database);
    return false;
}

static bool launch_is_due;

static void launch_if_committed(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_COMMIT && launch_is_due && !launch_worker(MyDatabaseId) &&
        !turns_are_moving())
        ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                errmsg("no background worker slot is free, so the job stays queued"),
                errhint("dpsynth_wait tries again. Consider raising max_worker_processes."));
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
        launch_is_due = false;
}

void launch_worker_at_commit(void)
{
    static bool registered;
    if (!registered)
        RegisterXactCallback(launch_if_committed, NULL);
    registered = launch_is_due = true;
}

void resume_jobs(void)
{
    static TimestampTz last_launch;
    TimestampTz now = GetCurrentTimestamp();
    if (RecoveryInProgress() || !TimestampDifferenceExceeds(last_launch, now, RESUME_INTERVAL_MS))
        return;
    last_launch = now;
    launch_worker(MyDatabaseId);
}

bool has_queued_jobs(void)
{
    return catalog_query("SELECT FROM dpsynth.job_store WHERE state = 'queued' LIMIT 1", NULL)
               .count > 0;
}

void resume_jobs_at_startup(void)
{
    BackgroundWorker starter = describe_worker("dpsynth starter", "dpsynth_starter_main");
    RegisterBackgroundWorker(&starter);
}

static List *list_databases(void)
{
    List *databases = NIL;
    StartTransactionCommand();
    MemoryContextSwitchTo(TopMemoryContext);
    Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
    for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection));) {
        Form_pg_database database = (Form_pg_database)GETSTRUCT(row);
        if (database->datallowconn && !database->datistemplate)
            databases = lappend_oid(databases, database->oid);
    }
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
    CommitTransactionCommand();
    return databases;
}

void dpsynth_starter_main(Datum unused)
{
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnection(NULL, NULL, 0);
    List *databases = list_databases();
    ListCell *database;
    foreach(database, databases)
        join_line(lfirst_oid(database));
    /* That worker starts the next. With no slot free, exiting with 1 has this one run again. */
    if (databases && !launch_worker(linitial_oid(databases)))
        proc_exit(1);
}
