/* The arguments that the functions to train and to plan share. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "pg/train/request.h"

/* A plan has no name to give. The others start with that of the model, or of its schema. */
TrainingRequest table_request(FunctionCallInfo fcinfo, bool has_name);
TrainingRequest schema_request(FunctionCallInfo fcinfo, bool has_name);
