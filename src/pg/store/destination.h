/* Where a model's relations go, and whether the current user may put them there. */
#pragma once

#include "postgres.h"

#include "model/model.h"

typedef struct Destination {
    Oid namespace; /* InvalidOid if it is still to be made */
    const char *name;
    Oid replaced; /* or InvalidOid */
} Destination;

/* For a model of one table. */
Destination find_destination(const char *name, const Schema *schema, bool replace);

typedef struct SchemaDestination {
    const char *name;
    Oid namespace;       /* InvalidOid if it is still to be made */
    const char *old_id;  /* in dpsynth.schema_store; NULL if no model is replaced */
    Destination *tables; /* by position in the model */
} SchemaDestination;

/* For a model of a schema, of whose tables it reads only the names and columns. */
SchemaDestination find_schema_destination(const char *target, const Model *model, bool replace);
