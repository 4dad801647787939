/* Exact counts of marginals. Only privacy/ may include this. Safe inside parallel_for. */
#pragma once

#include "privacy/axes.h"
#include "privacy/coded_rows.h"

/* Adds every row to its cell of the marginal. */
void tally_rows(const CodedRows *rows, const Marginal *marginal, uint32_t *counts);

/* The marginal over the same features in which each mode is a bin. */
Marginal finest_marginal(const CodedRows *rows, const Marginal *marginal);

/* Does what tally_rows does, from the counts of the finest marginal. */
void tally_finest(const Marginal *finest, const uint32_t *finest_counts, const Marginal *marginal,
                  uint32_t *counts);
