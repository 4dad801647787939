/* The training of a whole schema: one charge, one snapshot, and a model relation for each table. */
#pragma once

#include "pg/train/cascade/tables.h"
#include "pg/train/request.h"

/* Checks all but the budget, and says how tables and columns would be treated. */
Tables preview_schema_training(const TrainingRequest *request);

/* Raises whatever can be refused without reading a private row or charging the budget. */
void check_schema_training(const TrainingRequest *request);

List *schema_sources(const TrainingRequest *request);

/* Returns the first relation. */
Oid train_schema(const TrainingRequest *request);
