/* The whole of a training, for dpsynth_train, the background worker and scheduled retraining. */
#pragma once

#include "postgres.h"

#include "model/schema.h"
#include "pg/train/prior.h"

/* Checks all but the budget, and says how columns would be treated. The name may be NULL. */
Schema *preview_training(const TrainingRequest *request, const Prior **prior);

/* Raises whatever can be refused without reading a row or charging the budget. */
void check_training(const TrainingRequest *request);

/* The OIDs of the tables that it would read. */
List *training_sources(const TrainingRequest *request);

/* Runs as the current user, and returns the model's relation, or the first of a schema's. */
Oid train_model(const TrainingRequest *request);
