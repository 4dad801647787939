/* Tracing a source through views to the relation whose rows it shows, one for one. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct Origin {
    Oid relation;         /* a table, or a view or materialized view that cannot be traced */
    const char *obstacle; /* why it cannot be traced; NULL for a table */
    const char *unit;     /* the unit column, under the name that `relation` gives it */
    Oid checked_as;       /* the role whose row security policies apply to `relation` */
    List *views;          /* those that were traced through, from the source down */
} Origin;

/*
 * Locks every relation on the way until the transaction ends, so that no other session can
 * redefine one before it is read. `unit` may be NULL.
 */
Origin trace_origin(Oid source, const char *unit);
