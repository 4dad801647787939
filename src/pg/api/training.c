/* The SQL functions that train, now or in the background. */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/common.h"
#include "pg/jobs/jobs.h"
#include "pg/jobs/launch.h"
#include "pg/train/train.h"
#include "pg/util/arguments.h"

static TrainingRequest training_request(FunctionCallInfo fcinfo)
{
    static const char *const NAMES[] = {"model", "source", "epsilon", "delta", "method", "options"};
    for (int index = 0; index < COUNT_OF(NAMES); index++)
        require_argument(fcinfo, index, NAMES[index]);
    return (TrainingRequest){
        .model_name = text_to_cstring(PG_GETARG_TEXT_PP(0)),
        .source = PG_GETARG_OID(1),
        .epsilon = PG_GETARG_FLOAT8(2),
        .delta = PG_GETARG_FLOAT8(3),
        .method = text_to_cstring(PG_GETARG_TEXT_PP(4)),
        .options = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(5))),
    };
}

PG_FUNCTION_INFO_V1(dpsynth_train);
Datum dpsynth_train(PG_FUNCTION_ARGS)
{
    TrainingRequest request = training_request(fcinfo);
    Oid model = train_model(&request);
    if (has_queued_jobs())
        resume_jobs();
    PG_RETURN_OID(model);
}

PG_FUNCTION_INFO_V1(dpsynth_train_async);
Datum dpsynth_train_async(PG_FUNCTION_ARGS)
{
    TrainingRequest request = training_request(fcinfo);
    PG_RETURN_INT64(submit_job(&request));
}
