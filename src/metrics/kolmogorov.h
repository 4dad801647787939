/* The two-sample Kolmogorov-Smirnov test. */
#pragma once

#include "metrics/table.h"

/* The largest gap between the cumulative curves. Neither sample may be empty. */
double ks_statistic(Numbers first, Numbers second);

/* Two-sided, for samples of these sizes from one continuous distribution. */
double ks_p_value(double statistic, int first_count, int second_count);
