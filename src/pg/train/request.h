/* What a user asks to have trained: one table, or the tables of a schema. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct TrainingRequest {
    const char *model_name; /* for a schema, the name of the one to create */
    Oid source;
    double epsilon, delta;
    const char *method;
    const char *options; /* JSON */
    Oid source_schema;   /* in place of `source` */
    Oid replaced_model;  /* of a retraining, which takes it for its prior */
} TrainingRequest;
