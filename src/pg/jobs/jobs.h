/* Background trainings. */
#pragma once

#include "pg/train/train.h"

/* Refuses a training for which a worker might read other rows than the current session does. */
void check_job_sources(const TrainingRequest *request);

/* Checks the request, and queues it for when the transaction commits. Returns the job's id. */
int64 submit_job(const TrainingRequest *request);

/* The same for set_replica_count. */
int64 submit_replication(Oid model, int replicas);

/* False if the job had already ended. */
bool cancel_job(int64 job);
