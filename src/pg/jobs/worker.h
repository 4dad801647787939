/*
 * The job worker. A process runs one job, so nothing that a job leaves behind reaches the next
 * submitter's. It starts its successor, and none stays when every queue is empty.
 */
#pragma once

#include "postgres.h"

PGDLLEXPORT void dpsynth_job_main(Datum database);
