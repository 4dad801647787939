#include "postgres.h"

#include "utils/timestamp.h"

#include "base/host.h"
#include "pg/util/progress.h"

#define NOTICE_INTERVAL (5 * USECS_PER_SEC)

static bool is_training;
static const char *last_stage;
static double last_fraction, window_start, window_end;
static TimestampTz next_notice;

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

static void stop_progress(void *unused)
{
    is_training = false;
}

void start_progress(void)
{
    MemoryContextCallback *callback = palloc(sizeof *callback);
    *callback = (MemoryContextCallback){stop_progress};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
    is_training = true;
    next_notice = GetCurrentTimestamp() + NOTICE_INTERVAL;
    narrow_progress(0, 1);
    report_progress("reading", 0);
}

void narrow_progress(double start, double end)
{
    window_start = start;
    window_end = end;
}

void report_progress(const char *stage, double fraction)
{
    check_cancel();
    last_stage = stage;
    last_fraction = window_start + fraction * (window_end - window_start);
    repeat_progress();
}

void repeat_progress(void)
{
    if (is_training)
        progress_listener(last_stage, last_fraction);
}
