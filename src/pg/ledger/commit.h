/* Committing a statement apart from the current transaction, through a short-lived worker. */
#pragma once

#include "postgres.h"

#include "datatype/timestamp.h"

#include "pg/util/query.h"

/*
 * Runs `sql` as the extension's owner, commits it synchronously, and returns the bigint that it
 * selects. Waits for a worker slot until `give_up_at`. The worker is gone when this returns or
 * raises; after an error the statement may or may not have been committed.
 *
 * The worker shares the caller's locks, so it never waits for them. In return the statement must
 * not wait for a row or key that the caller wrote, nor write to a table that the caller rewrote.
 */
int64 commit_apart(const char *sql, const Argument *arguments, TimestampTz give_up_at);
