/* Starting job workers. A worker that finds nothing to do exits, so a spare launch is harmless. */
#pragma once

#include "postgres.h"

/* False if no worker slot is free. The database then waits in line, for a worker that ends. */
bool launch_worker(Oid database);

void launch_worker_at_commit(void);

/* For jobs that may have been left without a worker. Does nothing if it was called just now. */
void resume_jobs(void);

bool has_queued_jobs(void);

/* While preloading: has every database's queue resumed once the server is up. */
void resume_jobs_at_startup(void);

PGDLLEXPORT void dpsynth_starter_main(Datum unused);
