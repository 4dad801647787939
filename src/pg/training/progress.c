#include "postgres.h"

#include "base/host.h"

void report_progress(const char *stage, double fraction)
{
    check_cancel();
}
