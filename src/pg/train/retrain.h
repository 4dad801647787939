/* Training a model again, as it was trained last time. */
#pragma once

#include "postgres.h"

/* Raises what retrain_model would refuse, and charges nothing. */
void check_retraining(Oid model, double epsilon);

/* Replaces the model. It runs as the model's owner, whose rights the current user must have. */
void retrain_model(Oid model, double epsilon);
