/* The prior of a training: what it is, whether it may be used, and what it adds to the guarantee.
 */
#pragma once

#include "pg/introspect/graph/graph.h"
#include "pg/train/request.h"

#include "model/model.h"

/* A table that is trained, and where its prior's rows come from. */
typedef struct PriorTable {
    Oid source;
    Oid relation;       /* the model's, or the public table; InvalidOid if the prior has none */
    const Model *model; /* NULL for a public table */
    TupleDesc columns;  /* the source's, in their base types */
    Bitmapset *shared;  /* those that the prior has too, counted from 0 */
} PriorTable;

typedef struct Prior {
    List *tables;
    bool is_unasked; /* it is the model that a retraining replaces */
    Guarantee inherited;
    Ancestry ancestry; /* of the new model */
    List *stored;      /* see prior_rows.h */
} Prior;

/* These two raise whatever can be refused, and read no row. They return NULL if there is none. */
Prior *find_table_prior(const TrainingRequest *request, const Options *options,
                        const Schema *schema);
Prior *find_schema_prior(const TrainingRequest *request, const SchemaOptions *options,
                         const Graph *graph, Model *const *models);

/* Makes a trained model state the combined guarantee. The prior may be NULL. */
void inherit_guarantee(Model *model, const Prior *prior);

/* For a plan. */
char *describe_prior(const Prior *prior, const TrainingRequest *request);
