/* A model's relations, each paired with its source. */
#pragma once

#include "pg/evaluate/evaluation.h"
#include "pg/evaluate/tables.h"

typedef struct ModelSet {
    Evaluation *tables; /* each after its parents */
    int count;
    int named; /* the table that the caller asked about */
} ModelSet;

/* All the relations of the model that this one belongs to. Checks no privilege. */
ModelSet open_model_set(Oid relation);

bool is_whole_schema(const ModelSet *models);

/* Whether every source is there. */
bool has_sources(const ModelSet *models);

/* Whether the current user may read every source, and so see exact metrics. */
bool may_compare_with_sources(const ModelSet *models);

/* The foreign keys among the tables, by their places. */
List *model_keys(const ModelSet *models);

/* Options that name columns apply to the named table alone. */
TableSet pair_with_sources(const ModelSet *models, const char *options, bool wants_labels);
