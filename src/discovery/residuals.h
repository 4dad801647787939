/* Columns that arithmetic on others predicts. */
#pragma once

#include "discovery/search.h"

/* Sums, products and quotients that hold exactly in most rows. */
void find_exact_rules(Discovery *discovery);

/* Gaps and ratios that vary much less than the column does, and longer sums. */
void find_residuals(Discovery *discovery);
