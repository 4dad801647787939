/* Relations as sources of rows for the metrics, always read with the current user's rights. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

#include "pg/evaluate/cells.h"

/* Locks the relation and lists its columns' names. Refuses one that has no rows to select. */
List *relation_columns(Oid relation);

/* -1 if the name is not there. */
int position_in(const List *names, const char *name);

/* InvalidOid if there is no such column. */
Oid named_column_type(Oid relation, const char *name);

/* For an int2[] of column numbers. */
List *column_names(Oid relation, Datum numbers);

/* The columns of the relation's unique keys, each a List of names; the primary key is first. */
List *unique_keys(Oid relation);

/* Raises a missing privilege at once. */
RowSource *query_source(const char *sql, const ColumnReading *readings);
