/* Whose a table's rows are, in words. */
#pragma once

#include "pg/introspect/graph/graph.h"

typedef struct Ownership {
    const char *treatment, *reason, *advice; /* the advice may be NULL */
} Ownership;

Ownership ownership_of(const SourceTable *table);

/* Tells the user, by NOTICE, of the private tables whose rows may be another person's. */
void explain_ownership(const Graph *graph);
