/*
 * A prior's rows. They are stored before the charge, so that nothing in them can fail a training
 * that was paid for, and are then read as the source's are.
 */
#pragma once

#include "pg/train/prior.h"
#include "privacy/intake.h"

/* Returns the prior, or NULL if it was NULL, or if it is unasked and gives no rows any more. */
Prior *store_prior_rows(Prior *prior);

/* What to put after FROM for the prior of this table, in a scan that is given `prior->stored`. */
char *prior_rows_sql(Oid source);
/* The same for a private table of a graph, which may be the hidden one of its units. */
char *prior_table_sql(const SourceTable *table);

/* Gives the curator a prior, and returns the way in for its rows. */
Intake *open_prior_intake(Curator *curator);

/* Accepts NULL. */
void free_prior_rows(const Prior *prior);
