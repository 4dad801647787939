#include "pg/store/members.h"

#include "pg/util/query.h"

static List *schema_members(Oid relation)
{
    QueryResult members = catalog_query(
        "SELECT member.model::oid FROM dpsynth.model_store AS given"
        " JOIN dpsynth.model_store AS member USING (schema_id)"
        " JOIN pg_class ON oid = member.model WHERE given.model = $1 ORDER BY member.position",
        ARGUMENTS(oid_argument(relation)));
    return result_oids(&members, 0);
}

List *model_members(Oid relation)
{
    List *members = schema_members(relation);
    return members ? members : list_make1_oid(relation);
}

bool is_schema_member(Oid relation)
{
    return schema_members(relation) != NIL;
}

/* Of the model with most relations there, should one of another have been moved in. */
Oid find_schema_member(Oid namespace)
{
    QueryResult member =
        catalog_query("SELECT min(oid) FROM dpsynth.model_store JOIN pg_class ON oid = model"
                      " WHERE relnamespace = $1 AND schema_id IS NOT NULL"
                      " GROUP BY schema_id ORDER BY count(*) DESC, schema_id LIMIT 1",
                      ARGUMENTS(oid_argument(namespace)));
    return member.count > 0 ? DatumGetObjectId(result_value(&member, 0, 0, NULL)) : InvalidOid;
}
