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
