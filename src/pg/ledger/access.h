/* Who may see what is as secret as a source: exact metrics, and non-private models. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/*
 * Whether the role may SELECT the columns (a List of C strings) and sees every row. A column that
 * is gone needs SELECT on the whole source. False if the source is gone.
 */
bool may_read_source(Oid source, const List *columns, Oid role);

/* Raises unless the current user may see the real values behind a materialized table. */
void require_source_reader(Oid target);

/* Whether the role may SELECT every column. */
bool may_select_all(Oid relation, Oid role);
