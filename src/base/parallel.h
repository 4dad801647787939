/* A pool of threads for pure computation. They have all signals blocked. */
#pragma once

#define MAX_THREADS 64

/* A task may not call anything in base/host.h. `thread` is below parallel_threads(). */
typedef void (*ParallelTask)(void *context, int index, int thread);

/* The count includes the calling thread. Setting 1, the default, ends the others. */
void parallel_set_threads(int count);
int parallel_threads(void);

/* Runs the task for each index below `count`, in any order, and returns when all are done. */
void parallel_for(int count, ParallelTask task, void *context);
