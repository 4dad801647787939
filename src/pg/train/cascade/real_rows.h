/*
 * Streams one table's real rows, a unit at a time, each with its ancestors.
 *
 * Whatever a row arrives with is a function of the rows that its own person owns. Every join
 * matches at most one row, so that no row is repeated, and no step can fail on a value.
 */
#pragma once

#include "model/records.h"
#include "pg/introspect/graph/graph.h"

typedef struct RealRow {
    const Record *record;
    bool starts_unit, starts_siblings;
    /* Only with `wants_relatives`, as are the siblings of the records. */
    const Siblings *children; /* by table */
    const double *kinships;   /* by link, for references; NaN if NULL */
    const Datum *inputs;
    const bool *input_nulls;
} RealRow;

typedef struct RealScan {
    const Graph *graph;
    const SourceTable *table;
    bool **marks; /* [table][column]: the scalars to read, of it and its ancestors; or NULL */
    List *inputs; /* SQL over the table's columns */
    bool wants_relatives;
    const List *stored; /* a prior's rows, if the graph names those in place of the real ones */
    /* It runs in the caller's memory context. The row and its previous one last until it returns.
     */
    void (*consume)(void *context, const RealRow *row);
    void *context;
} RealScan;

/* With the marks that the table's own links need. */
RealScan real_scan(const Graph *graph, const SourceTable *table);

/* On the active snapshot, under pinned settings. */
void scan_real_rows(const RealScan *scan);

/* Raises what starting the scan would, such as a missing privilege, and reads no row. */
void check_real_rows(const RealScan *scan);
