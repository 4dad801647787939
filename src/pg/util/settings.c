#include "postgres.h"

#include <limits.h>
#include <sched.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "base/parallel.h"
#include "pg/util/settings.h"

static int training_threads;
int training_memory_kb = 256 * 1024;
int max_jobs = 2;
bool allow_replication = false;

void define_settings(void)
{
    DefineCustomIntVariable("dpsynth.threads", "Sets the number of threads that a training uses.",
                            "Zero takes as many as CREATE INDEX would have processes.",
                            &training_threads, 0, 0, MAX_THREADS, PGC_USERSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "dpsynth.training_memory", "Sets the memory in which a training holds the source's rows.",
        "A larger source is trained on a random sample of its rows.", &training_memory_kb,
        training_memory_kb, 1024, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "dpsynth.max_jobs", "Sets how many background trainings run at once in a database.",
        "Zero keeps jobs queued.", &max_jobs, max_jobs, 0, 1024, PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomBoolVariable("dpsynth.allow_replication",
                             "Lets a publication FOR ALL TABLES take the ledger and models.", NULL,
                             &allow_replication, allow_replication, PGC_SUSET, 0, NULL, NULL, NULL);
    MarkGUCPrefixReserved("dpsynth");
}

int count_threads(void)
{
    if (training_threads > 0)
        return training_threads;
    /* Idle threads poll for work, so more of them than processors would slow the others. */
    cpu_set_t processors;
    if (sched_getaffinity(0, sizeof processors, &processors) != 0)
        return 1;
    return Min(1 + Min(max_parallel_maintenance_workers, max_parallel_workers),
               CPU_COUNT(&processors));
}
