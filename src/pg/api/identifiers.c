/* The types dpsynth.relation_id and dpsynth.role_id. What is gone prints as an empty string. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/util/names.h"

PG_FUNCTION_INFO_V1(dpsynth_relation_id_in);
Datum dpsynth_relation_id_in(PG_FUNCTION_ARGS)
{
    const char *name = PG_GETARG_CSTRING(0);
    if (!name[0])
        PG_RETURN_OID(InvalidOid);
    PG_RETURN_OID(RangeVarGetRelid(parse_relation_name(name), NoLock, true));
}

PG_FUNCTION_INFO_V1(dpsynth_relation_id_out);
Datum dpsynth_relation_id_out(PG_FUNCTION_ARGS)
{
    Oid relation = PG_GETARG_OID(0);
    const char *name = get_rel_name(relation);
    const char *schema = get_namespace_name(get_rel_namespace(relation));
    if (!name || !schema || isAnyTempNamespace(get_rel_namespace(relation)))
        PG_RETURN_CSTRING(pstrdup(""));
    PG_RETURN_CSTRING(quote_qualified_identifier(schema, name));
}

PG_FUNCTION_INFO_V1(dpsynth_role_id_in);
Datum dpsynth_role_id_in(PG_FUNCTION_ARGS)
{
    PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

PG_FUNCTION_INFO_V1(dpsynth_role_id_out);
Datum dpsynth_role_id_out(PG_FUNCTION_ARGS)
{
    char *name = GetUserNameFromId(PG_GETARG_OID(0), true);
    PG_RETURN_CSTRING(name ? name : pstrdup(""));
}
