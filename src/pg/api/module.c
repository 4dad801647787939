/* Loading the library. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "pg/api/sample.h"
#include "pg/jobs/launch.h"
#include "pg/scan/sample_scan.h"
#include "pg/util/settings.h"

PG_MODULE_MAGIC;

void _PG_init(void);

void _PG_init(void)
{
    define_settings();
    if (process_shared_preload_libraries_in_progress)
        resume_jobs_at_startup();
    install_sample_scan(dpsynth_sample);
}
