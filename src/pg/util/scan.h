/* Streams the result of a query over real rows. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* The values last until it returns. It runs in the memory context of scan_query's caller. */
typedef void (*RowConsumer)(void *context, const Datum *values, const bool *nulls);

/*
 * Runs a SELECT as the current user. Any error other than a cancel or timeout, the consumer's too,
 * is raised again without its text, which may quote a value.
 */
void scan_query(const char *sql, RowConsumer consume, void *context);
/* The same on the active snapshot, so that several scans see one state of the database. */
void scan_snapshot(const char *sql, RowConsumer consume, void *context);

/* For rows that are no secret, so errors keep their text. It can name the EphemeralNamedRelations.
 */
void scan_public(const char *sql, const List *stored, RowConsumer consume, void *context);
