/* A model that is to be compared with its source. */
#pragma once

#include "pg/evaluate/plan.h"

#include "model/model.h"

typedef struct Evaluation {
    const Model *model;
    Oid relation;
    Oid source; /* InvalidOid if the model was imported, or the source is gone */
    int64 ledger_id;
    const char *unit; /* the model's; for a model of format 1, the ledger's */
    bool is_public;   /* a table of a schema that is served as it is */
    /* By their names in the source. */
    List *columns;  /* those that training read for their values */
    List *compared; /* of those, the ones that got more than placeholders */
} Evaluation;

/* Locks the model, and checks no privilege. */
Evaluation open_evaluation(Oid relation);

/* Compares the modelled columns. `options` is as in ComparisonRequest. */
ComparisonRequest evaluation_request(const Evaluation *evaluation, const char *options);
