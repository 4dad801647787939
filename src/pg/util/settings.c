#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "base/parallel.h"
#include "pg/util/settings.h"

int training_threads = 1;
int training_memory_kb = 256 * 1024;
int max_jobs = 2;
bool allow_replication = false;

void define_settings(void)
{
    DefineCustomIntVariable("dpsynth.threads", "Sets the number of threads that a training uses.",
                            NULL, &training_threads, training_threads, 1, MAX_THREADS, PGC_USERSET,
                            0, NULL, NULL, NULL);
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
