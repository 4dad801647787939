/*
 * A first scan of the source, which finds what columns hold whatever their types say. What it finds
 * becomes options, as if the user had stated them, so that the source can be described again.
 */
#pragma once

#include "postgres.h"

#include "model/schema.h"
#include "options/options.h"
#include "privacy/curator.h"

/* Feeds the curator the source's rows, as this schema encodes them. */
typedef void (*SourceScan)(Curator *curator, const Schema *schema, const void *context);

typedef struct Probing {
    Budget *budget;
    double table_share; /* of what the budget has left, how much is meant for this table */
    Oid source;
    SourceScan scan;
    const void *context;
} Probing;

/* The options with the findings added; the same pointer if there are none. */
const Options *probe_source(Probing probing, const Schema *schema, const Options *options);
