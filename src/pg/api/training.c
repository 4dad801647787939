/* The SQL functions that train, now or in the background. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg/api/request.h"
#include "pg/jobs/jobs.h"
#include "pg/jobs/launch.h"
#include "pg/train/train.h"

static Oid train_now(TrainingRequest request)
{
    Oid model = train_model(&request);
    if (has_queued_jobs())
        resume_jobs();
    return model;
}

PG_FUNCTION_INFO_V1(dpsynth_train);
Datum dpsynth_train(PG_FUNCTION_ARGS)
{
    PG_RETURN_OID(train_now(table_request(fcinfo, true)));
}

PG_FUNCTION_INFO_V1(dpsynth_train_schema);
Datum dpsynth_train_schema(PG_FUNCTION_ARGS)
{
    PG_RETURN_OID(get_rel_namespace(train_now(schema_request(fcinfo, true))));
}

PG_FUNCTION_INFO_V1(dpsynth_train_async);
Datum dpsynth_train_async(PG_FUNCTION_ARGS)
{
    TrainingRequest request = table_request(fcinfo, true);
    PG_RETURN_INT64(submit_job(&request));
}

PG_FUNCTION_INFO_V1(dpsynth_train_schema_async);
Datum dpsynth_train_schema_async(PG_FUNCTION_ARGS)
{
    TrainingRequest request = schema_request(fcinfo, true);
    PG_RETURN_INT64(submit_job(&request));
}
