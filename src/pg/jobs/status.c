#include "pg/jobs/status.h"

#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/spin.h"
#include "utils/snapmgr.h"

#include "pg/util/query.h"

/* After a restart, an old handle may name some other segment. */
#define SEGMENT_MAGIC UINT64CONST(0x647073796e74686a)

typedef struct SharedStatus {
    uint64 magic;
    int64 job;
    slock_t lock;
    JobStatus status;
} SharedStatus;

static SharedStatus *published;

void update_status(const char *stage, double fraction)
{
    JobStatus status = {MyProcPid, fraction};
    strlcpy(status.stage, stage, sizeof status.stage);
    SpinLockAcquire(&published->lock);
    published->status = status;
    SpinLockRelease(&published->lock);
}

int64 publish_status(int64 job)
{
    dsm_segment *segment = dsm_create(sizeof(SharedStatus), 0);
    dsm_pin_mapping(segment);
    published = dsm_segment_address(segment);
    *published = (SharedStatus){SEGMENT_MAGIC, job};
    SpinLockInit(&published->lock);
    update_status("starting", 0);
    return dsm_segment_handle(segment);
}

static bool find_running_job(int64 job, dsm_handle *handle)
{
    PushActiveSnapshot(GetLatestSnapshot());
    QueryResult row = catalog_read(
        "SELECT segment FROM dpsynth.job_store "
        "WHERE id = $1 AND state = 'running' AND pg_has_role($2, submitted_by::oid, 'USAGE')",
        ARGUMENTS(bigint_argument(job), oid_argument(GetUserId())));
    PopActiveSnapshot();
    if (row.count > 0)
        *handle = DatumGetInt64(result_value(&row, 0, 0, NULL));
    return row.count > 0;
}

static bool copy_status(int64 job, dsm_handle handle, JobStatus *status)
{
    dsm_segment *mapped = dsm_find_mapping(handle);
    dsm_segment *segment = mapped ? mapped : dsm_attach(handle);
    if (!segment)
        return false;
    SharedStatus *shared = dsm_segment_address(segment);
    bool is_ours = dsm_segment_map_length(segment) >= sizeof *shared &&
                   shared->magic == SEGMENT_MAGIC && shared->job == job;
    if (is_ours) {
        SpinLockAcquire(&shared->lock);
        *status = shared->status;
        SpinLockRelease(&shared->lock);
    }
    if (!mapped)
        dsm_detach(segment);
    return is_ours;
}

JobLife read_status(int64 job, JobStatus *status)
{
    dsm_handle handle;
    if (!find_running_job(job, &handle))
        return JOB_NOT_RUNNING;
    if (copy_status(job, handle, status))
        return JOB_RUNNING;
    /* A worker commits the outcome before it exits, so a second look tells an end from a death. */
    return find_running_job(job, &handle) ? JOB_INTERRUPTED : JOB_NOT_RUNNING;
}
