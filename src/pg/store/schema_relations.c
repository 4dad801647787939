#include "pg/store/schema_relations.h"

#include "pg/util/query.h"

static List *schema_relations(Oid relation)
{
    QueryResult relations = catalog_query(
        "SELECT other.model::oid FROM dpsynth.model_store AS given"
        " JOIN dpsynth.model_store AS other USING (schema_id)"
        " JOIN pg_class ON oid = other.model WHERE given.model = $1 ORDER BY other.position",
        ARGUMENTS(oid_argument(relation)));
    return result_oids(&relations, 0);
}

List *model_relations(Oid relation)
{
    List *relations = schema_relations(relation);
    return relations ? relations : list_make1_oid(relation);
}

bool is_schema_relation(Oid relation)
{
    return schema_relations(relation) != NIL;
}

/* Of the model with most relations there, should one of another have been moved in. */
Oid find_schema_relation(Oid namespace)
{
    QueryResult found =
        catalog_query("SELECT min(oid) FROM dpsynth.model_store JOIN pg_class ON oid = model"
                      " WHERE relnamespace = $1 AND schema_id IS NOT NULL"
                      " GROUP BY schema_id ORDER BY count(*) DESC, schema_id LIMIT 1",
                      ARGUMENTS(oid_argument(namespace)));
    return found.count > 0 ? DatumGetObjectId(result_value(&found, 0, 0, NULL)) : InvalidOid;
}
