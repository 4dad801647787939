/* The extension's server settings. They need no preloading. */
#pragma once

#include <stdbool.h>

extern int training_memory_kb;
extern int max_jobs;
extern bool allow_replication;

/* Call it once, when the library loads. */
void define_settings(void);

/* How many threads dpsynth.threads grants, the session's own included. */
int count_threads(void);
