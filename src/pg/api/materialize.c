/* The SQL functions that make, refresh and schedule plain tables of synthetic rows. */
#include "postgres.h"

#include "pg/jobs/expressions.h"
#include "pg/jobs/materialize.h"
#include "pg/jobs/refresh.h"
#include "pg/util/arguments.h"

static Argument passed_argument(FunctionCallInfo fcinfo, int index, Oid type)
{
    return (Argument){type, PG_GETARG_DATUM(index), PG_ARGISNULL(index)};
}

static Schedule passed_schedule(FunctionCallInfo fcinfo, int index)
{
    return (Schedule){passed_argument(fcinfo, index, TEXTOID),
                      passed_argument(fcinfo, index + 1, FLOAT8OID)};
}

PG_FUNCTION_INFO_V1(dpsynth_materialize);
Datum dpsynth_materialize(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "target");
    PG_RETURN_OID(materialize_model(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)),
                                    passed_argument(fcinfo, 2, INT8OID),
                                    passed_schedule(fcinfo, 3)));
}

PG_FUNCTION_INFO_V1(dpsynth_materialize_schema);
Datum dpsynth_materialize_schema(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "source");
    require_argument(fcinfo, 1, "target");
    require_argument(fcinfo, 2, "scale");
    PG_RETURN_OID(materialize_schema(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)),
                                     PG_GETARG_FLOAT8(2), passed_schedule(fcinfo, 3)));
}

PG_FUNCTION_INFO_V1(dpsynth_allowed_expression);
Datum dpsynth_allowed_expression(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(allowed_expression(
        PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)), PG_GETARG_OID(2))));
}

PG_FUNCTION_INFO_V1(dpsynth_allowed_index_key);
Datum dpsynth_allowed_index_key(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(allowed_index_key(
        PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)),
        text_to_cstring(PG_GETARG_TEXT_PP(2)), text_to_cstring(PG_GETARG_TEXT_PP(3)))));
}

PG_FUNCTION_INFO_V1(dpsynth_refresh);
Datum dpsynth_refresh(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "target");
    refresh_tables(PG_GETARG_OID(0), passed_argument(fcinfo, 1, FLOAT8OID));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_schedule);
Datum dpsynth_schedule(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "target");
    require_argument(fcinfo, 1, "schedule");
    TableSet set = lock_table_set(PG_GETARG_OID(0));
    set_schedule(&set, passed_schedule(fcinfo, 1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_unschedule);
Datum dpsynth_unschedule(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "target");
    TableSet set = lock_table_set(PG_GETARG_OID(0));
    PG_RETURN_BOOL(set_schedule(&set, (Schedule){{.is_null = true}, {.is_null = true}}));
}

PG_FUNCTION_INFO_V1(dpsynth_refresh_on_schedule);
Datum dpsynth_refresh_on_schedule(PG_FUNCTION_ARGS)
{
    refresh_on_schedule(PG_GETARG_DATUM(0));
    PG_RETURN_VOID();
}
