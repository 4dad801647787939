/* A column's treatment in words, for dpsynth_plan, dpsynth.columns and the notice after training.
 */
#pragma once

#include "postgres.h"

#include "funcapi.h"

#include "model/schema.h"

const char *treatment_name(Treatment treatment);

/* Adds a row to the result of InitMaterializedSRF. Each text is read as its column's type. */
void return_texts(FunctionCallInfo fcinfo, const char *const *texts);
