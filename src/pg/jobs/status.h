/*
 * The progress of a running job. Its training is one open transaction, so progress goes through a
 * segment of shared memory, which needs no preloading and vanishes with the worker.
 */
#pragma once

#include "postgres.h"

typedef struct JobStatus {
    int pid;
    double fraction;
    char stage[48];
} JobStatus;

typedef enum JobLife {
    JOB_NOT_RUNNING,
    JOB_RUNNING,
    JOB_INTERRUPTED, /* recorded as running, but its worker is gone */
} JobLife;

/* In a worker: makes the segment, and returns its handle for the job's row. */
int64 publish_status(int64 job);
void update_status(const char *stage, double fraction);

/* As of now, whatever the transaction's snapshot. Sets `status` for JOB_RUNNING. */
JobLife read_status(int64 job, JobStatus *status);
