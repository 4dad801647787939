/* The SQL functions that train a whole schema, and that say beforehand how they would. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/introspect/graph/ownership.h"
#include "pg/jobs/jobs.h"
#include "pg/jobs/launch.h"
#include "pg/train/train.h"
#include "pg/train/train_schema.h"
#include "pg/transforms/transform.h"
#include "pg/util/arguments.h"

/* The arguments from `first` on are those of dpsynth_plan_schema. */
static TrainingRequest schema_request(FunctionCallInfo fcinfo, int first)
{
    static const char *const NAMES[] = {"source", "epsilon", "delta", "method", "options"};
    if (first > 0)
        require_argument(fcinfo, 0, "target");
    for (int index = 0; index < COUNT_OF(NAMES); index++)
        require_argument(fcinfo, first + index, NAMES[index]);
    if (!get_namespace_name(PG_GETARG_OID(first)))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA), errmsg("the source does not exist"));
    return (TrainingRequest){
        .model_name = first > 0 ? text_to_cstring(PG_GETARG_TEXT_PP(0)) : NULL,
        .source_schema = PG_GETARG_OID(first),
        .epsilon = PG_GETARG_FLOAT8(first + 1),
        .delta = PG_GETARG_FLOAT8(first + 2),
        .method = text_to_cstring(PG_GETARG_TEXT_PP(first + 3)),
        .options = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(first + 4))),
    };
}

PG_FUNCTION_INFO_V1(dpsynth_train_schema);
Datum dpsynth_train_schema(PG_FUNCTION_ARGS)
{
    TrainingRequest request = schema_request(fcinfo, 1);
    Oid first = train_model(&request);
    if (has_queued_jobs())
        resume_jobs();
    PG_RETURN_OID(get_rel_namespace(first));
}

PG_FUNCTION_INFO_V1(dpsynth_train_schema_async);
Datum dpsynth_train_schema_async(PG_FUNCTION_ARGS)
{
    TrainingRequest request = schema_request(fcinfo, 1);
    PG_RETURN_INT64(submit_job(&request));
}

static void return_row(FunctionCallInfo fcinfo, const char *table, const Column *column,
                       const char *treatment, const char *reason, const char *advice)
{
    const char *texts[] = {
        table, column ? column->name : NULL, column ? column->type_name : NULL, treatment, reason,
        advice};
    Datum values[COUNT_OF(texts)];
    bool nulls[COUNT_OF(texts)];
    for (int i = 0; i < COUNT_OF(texts); i++) {
        nulls[i] = !texts[i];
        values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : 0;
    }
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(dpsynth_plan_schema);
Datum dpsynth_plan_schema(PG_FUNCTION_ARGS)
{
    TrainingRequest request = schema_request(fcinfo, 0);
    Tables tables = preview_schema_training(&request);
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < tables.graph->count; i++) {
        const SourceTable *table = tables.graph->tables[i];
        const Schema *schema = &tables.models[i]->schema;
        Ownership owned = ownership_of(table);
        return_row(fcinfo, table->name, NULL, owned.treatment, owned.reason, owned.advice);
        for (int j = 0; table->role != ROLE_PUBLIC && j < schema->column_count; j++) {
            const Column *column = &schema->columns[j];
            return_row(fcinfo, table->name, column, transform_of(column)->name, column->reason,
                       column->advice);
        }
    }
    if (tables.prior)
        return_row(fcinfo, NULL, NULL, "prior", describe_prior(tables.prior, &request), NULL);
    PG_RETURN_VOID();
}
