/* Training a model again, as it was trained last time. */
#pragma once

#include "postgres.h"

#include "pg/train/train.h"

/* Keeps what dpsynth.models does not: the options, and the settings that gave them meaning. */
void record_recipe(Oid model, const TrainingRequest *request);

/* Raises what retrain_model would refuse, and charges nothing. */
void check_retraining(Oid model, double epsilon);

/* Replaces the model. It runs as the model's owner, whose rights the current user must have. */
void retrain_model(Oid model, double epsilon);
