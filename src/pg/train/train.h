/* The whole of a training, for dpsynth_train, the background worker and scheduled retraining. */
#pragma once

#include "postgres.h"

#include "model/schema.h"

typedef struct TrainingRequest {
    const char *model_name;
    Oid source;
    double epsilon, delta;
    const char *method;
    const char *options; /* JSON */
} TrainingRequest;

/* Checks all but the budget, and says how columns would be treated. The name may be NULL. */
Schema *preview_training(const TrainingRequest *request);

/* Raises whatever can be refused without reading a row or charging the budget. */
void check_training(const TrainingRequest *request);

/* Runs as the current user, and returns the model's relation. */
Oid train_model(const TrainingRequest *request);
