#include "pg/api/request.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/util/arguments.h"

static TrainingRequest read_request(FunctionCallInfo fcinfo, const char *name_argument)
{
    static const char *const NAMES[] = {"source", "epsilon", "delta", "method", "options"};
    int first = name_argument != NULL;
    if (name_argument)
        require_argument(fcinfo, 0, name_argument);
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        require_argument(fcinfo, first + i, NAMES[i]);
    return (TrainingRequest){
        .model_name = name_argument ? text_to_cstring(PG_GETARG_TEXT_PP(0)) : NULL,
        .source = PG_GETARG_OID(first),
        .epsilon = PG_GETARG_FLOAT8(first + 1),
        .delta = PG_GETARG_FLOAT8(first + 2),
        .method = text_to_cstring(PG_GETARG_TEXT_PP(first + 3)),
        .options = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(first + 4))),
    };
}

TrainingRequest table_request(FunctionCallInfo fcinfo, bool has_name)
{
    return read_request(fcinfo, has_name ? "model" : NULL);
}

TrainingRequest schema_request(FunctionCallInfo fcinfo, bool has_name)
{
    TrainingRequest request = read_request(fcinfo, has_name ? "target" : NULL);
    if (!get_namespace_name(request.source))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA), errmsg("the source does not exist"));
    request.source_schema = request.source;
    request.source = InvalidOid;
    return request;
}
