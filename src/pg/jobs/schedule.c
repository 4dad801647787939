#include "pg/jobs/schedule.h"

#include "libpq-fe.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/guc.h"

#include "pg/jobs/refresh.h"
#include "pg/train/retrain.h"

#define USE_WORKERS_HINT                                                                           \
    "Set cron.use_background_workers = on in postgresql.conf, and restart the server."

/* NULL unless pg_cron is loaded. SQL would show its settings to superusers only. */
static const char *cron_setting(const char *name)
{
    if (GetConfigOptionFlags(name, true) & GUC_CUSTOM_PLACEHOLDER)
        return NULL;
    return GetConfigOption(name, true, false);
}

static bool cron_setting_is_on(const char *name)
{
    return cron_setting(name) && strcmp(cron_setting(name), "on") == 0;
}

/* By default pg_cron logs in like any client, which most servers refuse without a password. */
static void require_cron_can_log_in(Datum job)
{
    if (!cron_setting_is_on("cron.log_run"))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("a schedule needs cron.log_run or cron.use_background_workers"),
                errhint(USE_WORKERS_HINT));
    QueryResult login = catalog_query(
        "SELECT nodename, nodeport, database, username FROM cron.job WHERE jobid = $1",
        ARGUMENTS({INT8OID, job}));
    const char *keys[] = {"host", "port", "dbname", "user", "connect_timeout", NULL};
    const char *values[] = {result_text(&login, 0, 0),
                            result_text(&login, 0, 1),
                            result_text(&login, 0, 2),
                            result_text(&login, 0, 3),
                            "10",
                            NULL};
    PGconn *connection = PQconnectdbParams(keys, values, false);
    char problem[512] = "";
    if (PQstatus(connection) != CONNECTION_OK)
        strlcpy(problem, PQerrorMessage(connection), sizeof problem);
    else if (!BackendPidGetProc(PQbackendPID(connection)))
        strlcpy(problem, "Its host and port lead to another server.", sizeof problem);
    PQfinish(connection);
    if (*problem)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the schedule would never run, because pg_cron cannot log in as \"%s\"",
                       values[3]),
                errdetail_internal("%s", pchomp(problem)),
                errhint(USE_WORKERS_HINT " Or put the password in the server's ~/.pgpass."));
}

static void add_cron_job(const TableSet *set, Schedule schedule)
{
    run_query("SELECT dpsynth.require_cron($1, $2, $3, $4)",
              ARGUMENTS(oid_argument(linitial_oid(set->targets)), schedule.times,
                        schedule.retrain_epsilon,
                        text_argument(cron_setting("cron.database_name"))));
    QueryResult entry = catalog_query("INSERT INTO dpsynth.schedule_store (set_id) VALUES ($1) "
                                      "RETURNING dpsynth.cron_command(token)",
                                      ARGUMENTS(bigint_argument(set->id)));
    QueryResult job =
        run_query("SELECT cron.schedule($1, $2, $3)",
                  ARGUMENTS(text_argument(psprintf("dpsynth_refresh_" INT64_FORMAT, set->id)),
                            schedule.times, text_argument(result_text(&entry, 0, 0))));
    if (!cron_setting_is_on("cron.use_background_workers"))
        require_cron_can_log_in(result_value(&job, 0, 0, NULL));
}

bool set_schedule(const TableSet *set, Schedule schedule)
{
    if (!schedule.retrain_epsilon.is_null && schedule.times.is_null)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("retrain_epsilon needs a schedule"),
                errhint("To retrain once, pass retrain_epsilon to dpsynth_refresh."));
    /* A trigger removes the old job. */
    QueryResult ended = catalog_query("UPDATE dpsynth.materialization_store SET schedule = NULL"
                                      " WHERE schedule IS NOT NULL AND " IS_IN_SET,
                                      ARGUMENTS(bigint_argument(set->id)));
    if (schedule.times.is_null)
        return ended.count > 0;

    require_models(set);
    if (!schedule.retrain_epsilon.is_null)
        check_retraining(linitial_oid(set->models), DatumGetFloat8(schedule.retrain_epsilon.value));
    catalog_query("UPDATE dpsynth.materialization_store SET schedule = $2, retrain_epsilon = $3"
                  " WHERE " IS_IN_SET,
                  ARGUMENTS(bigint_argument(set->id), schedule.times, schedule.retrain_epsilon));
    add_cron_job(set, schedule);
    return ended.count > 0;
}

/*
 * A job names its server by host and port, so the pg_cron of a copy on the same host connects to
 * the original. This server's own pg_cron logs the process before it sends the command.
 */
static void refuse_foreign_cron(Argument token)
{
    if (MyBackendType == B_BG_WORKER || strcmp(application_name, "pg_cron") != 0)
        return;
    if (catalog_query(
            "SELECT FROM cron.job_run_details WHERE job_pid = pg_backend_pid()"
            " AND command = dpsynth.cron_command($1) AND status IN ('sending', 'running')",
            ARGUMENTS(token))
            .count == 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("this job was not started by the pg_cron of the server that it reached"),
                errhint("In a copy of a database, call dpsynth_schedule or dpsynth_unschedule. "
                        "Otherwise, turn cron.log_run on."));
}

void refresh_on_schedule(Datum token)
{
    QueryResult entry = catalog_query(
        "SELECT target::oid, retrain_epsilon FROM dpsynth.materialization_store"
        " JOIN dpsynth.schedule_store ON set_id = coalesce(first_of_set, id)"
        " WHERE token = $1 AND port = current_setting('port') AND schedule IS NOT NULL LIMIT 1",
        ARGUMENTS({UUIDOID, token}));
    if (entry.count == 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("this schedule was set in another database, or has ended"),
                errhint("Resume it with dpsynth_schedule, or remove it with cron.unschedule."));
    refuse_foreign_cron((Argument){UUIDOID, token});
    Argument retrain_epsilon = {FLOAT8OID};
    retrain_epsilon.value = result_value(&entry, 0, 1, &retrain_epsilon.is_null);
    refresh_tables(DatumGetObjectId(result_value(&entry, 0, 0, NULL)), retrain_epsilon);
}
