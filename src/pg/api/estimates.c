/* The SQL functions of error bars. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/estimate/intervals.h"
#include "pg/jobs/jobs.h"
#include "pg/store/replica_counts.h"
#include "pg/util/arguments.h"

PG_FUNCTION_INFO_V1(dpsynth_replicate);
Datum dpsynth_replicate(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "replicas");
    set_replica_count(PG_GETARG_OID(0), PG_GETARG_INT32(1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_replicate_async);
Datum dpsynth_replicate_async(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "replicas");
    PG_RETURN_INT64(submit_replication(PG_GETARG_OID(0), PG_GETARG_INT32(1)));
}

static List *key_names(ArrayType *array)
{
    Datum *items;
    int count;
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
    List *names = NIL;
    for (int i = 0; i < count; i++)
        names = lappend(names, TextDatumGetCString(items[i]));
    return names;
}

PG_FUNCTION_INFO_V1(dpsynth_estimate);
Datum dpsynth_estimate(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "query");
    require_argument(fcinfo, 1, "keys");
    Question question =
        parse_question(text_to_cstring(PG_GETARG_TEXT_PP(0)), key_names(PG_GETARG_ARRAYTYPE_P(1)));
    Estimates estimates = estimate_answers(&question);

    InitMaterializedSRF(fcinfo, 0);
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    const double *next_width = estimates.half_widths;
    for (int row = 0; row < estimates.answers.count; row++) {
        const Answer *answer = &estimates.answers.rows[row];
        ListCell *cell;
        foreach(cell, question.figures) {
            double value = answer->figures[foreach_current_index(cell)], width = *next_width++;
            Datum values[] = {JsonbPGetDatum(answer->key),
                              CStringGetTextDatum(((TargetEntry *)lfirst(cell))->resname),
                              Float8GetDatum(value), Float8GetDatum(value - width),
                              Float8GetDatum(value + width)};
            bool nulls[] = {false, false, isnan(value), isnan(width), isnan(width)};
            tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        }
    }
    return (Datum)0;
}
