/*
 * The rules across tables that a table's definition makes possible, and how often each holds for
 * one person. Only the noisy sums over all persons leave here.
 */
#pragma once

#include "pg/train/cascade/lookups.h"
#include "pg/train/cascade/real_rows.h"

typedef struct Candidates Candidates;

/* Marks the scalars that it reads in the scan. NULL if there is nothing to test. */
Candidates *open_candidates(const Tables *tables, RealScan *scan, Lookup **lookups);

void test_candidates(Candidates *candidates, const RealRow *row);

/* Adds the rules that hold to the links of the table and of its parent, and anchors its timeline.
 */
void adopt_candidates(Candidates *candidates, Curator *curator, double cost);

/* What the rule would give the row, for a rule that copies. */
double copied_scalar(const SourceTable *table, const CrossRule *rule, const Record *record,
                     Lookup **lookups);
