/* The SQL functions that move and drop stored models. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/transforms/columns.h"
#include "pg/util/arguments.h"
#include "pg/util/query.h"

PG_FUNCTION_INFO_V1(dpsynth_export);
Datum dpsynth_export(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    Oid relation = PG_GETARG_OID(0);
    require_model_relation(relation);
    if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(relation));
    bytea *weights = load_weights(relation);
    require_access_to_real_values(relation, parse_model(weights));
    PG_RETURN_BYTEA_P(weights);
}

PG_FUNCTION_INFO_V1(dpsynth_import);
Datum dpsynth_import(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "blob");
    require_argument(fcinfo, 2, "replace");
    Model *model = parse_model(PG_GETARG_BYTEA_PP(1));
    check_imported_model(model);
    PG_RETURN_OID(store_model(text_to_cstring(PG_GETARG_TEXT_PP(0)), model, InvalidOid, 0,
                              PG_GETARG_BOOL(2)));
}

PG_FUNCTION_INFO_V1(dpsynth_drop);
Datum dpsynth_drop(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    drop_model(PG_GETARG_OID(0));
    PG_RETURN_VOID();
}
