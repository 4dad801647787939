#include "postgres.h"

#include "utils/timestamp.h"

#include "base/host.h"
#include "pg/training/progress.h"

#define NOTICE_INTERVAL (5 * USECS_PER_SEC)

static TimestampTz next_notice = DT_NOEND;

static void give_notice(const char *stage, double fraction)
{
    TimestampTz now = GetCurrentTimestamp();
    if (now < next_notice)
        return;
    next_notice = now + NOTICE_INTERVAL;
    ereport(NOTICE, errmsg("training is %d%% done: %s", (int)(100 * fraction), stage),
            errhidecontext(true));
}

static ProgressListener progress_listener = give_notice;

void listen_to_progress(ProgressListener listener)
{
    progress_listener = listener;
}

void start_progress(void)
{
    next_notice = GetCurrentTimestamp() + NOTICE_INTERVAL;
}

void report_progress(const char *stage, double fraction)
{
    check_cancel();
    progress_listener(stage, fraction);
}
