/* dpsynth.columns: how the columns of a model were treated. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "model/links.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"
#include "pg/transforms/summary.h"

/* Of a relation, or of exported bytes. */
static const Model *model_argument(FunctionCallInfo fcinfo)
{
    if (get_fn_expr_argtype(fcinfo->flinfo, 0) == BYTEAOID)
        return parse_model(PG_GETARG_BYTEA_PP(0));
    Oid relation = PG_GETARG_OID(0);
    require_model_relation(relation);
    if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(relation));
    const Model *model = load_model_for_query(relation);
    require_access_to_real_values(relation, model);
    return model;
}

PG_FUNCTION_INFO_V1(dpsynth_model_columns);
Datum dpsynth_model_columns(PG_FUNCTION_ARGS)
{
    static const ColumnSummary PUBLIC = {"public", "its table is served as it is", NONE};
    const Model *model = model_argument(fcinfo);
    bool is_public = model->links && model->links->is_public;
    const ColumnSummary *summaries = is_public ? NULL : summarise_columns(model);
    InitMaterializedSRF(fcinfo, 0);
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    for (int i = 0; i < model->schema.column_count; i++) {
        const Column *column = &model->schema.columns[i];
        const ColumnSummary *summary = is_public ? &PUBLIC : &summaries[i];
        Datum values[] = {Int32GetDatum(i + 1),
                          CStringGetTextDatum(column->name),
                          CStringGetTextDatum(column->type_name),
                          CStringGetTextDatum(summary->treatment),
                          CStringGetTextDatum(summary->reason),
                          Int32GetDatum(summary->categories),
                          Float8GetDatum(round(summary->rare_share * 1e4) / 1e4),
                          BoolGetDatum(is_public || column->assumed_public)};
        bool has_none = summary->categories == NONE;
        bool nulls[] = {false, false, false, false, false, has_none, has_none, false};
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    PG_RETURN_VOID();
}
