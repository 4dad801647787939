#include "pg/store/replica_counts.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "model/replica.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"

#define LEAST_REPLICAS 5
#define DEFAULT_REPLICAS 20 /* as in the signature of dpsynth_replicate */
#define MAX_REPLICAS 200

void check_replica_count(Oid relation, int count)
{
    PreventCommandIfReadOnly("dpsynth_replicate()");
    LockRelationOid(relation, AccessShareLock);
    require_model_relation(relation);
    require_select_privilege(relation, NULL);
    if (count < LEAST_REPLICAS || count > MAX_REPLICAS)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("replicas must be from %d to %d", LEAST_REPLICAS, MAX_REPLICAS));
    if (!has_replicas(load_model(relation)))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" can have no replicas", get_rel_name(relation)),
                errdetail("Only a model that dpctgan, aim or mst has trained since version 0.2.0 "
                          "holds the noisy measurements that they need."),
                errhint("Train it again with one of those methods."));
}

void set_replica_count(Oid relation, int count)
{
    check_replica_count(relation, count);
    catalog_query("WITH old AS (DELETE FROM dpsynth.replica_store"
                  "  WHERE model = ANY ($1) AND chosen_by = $2)"
                  " INSERT INTO dpsynth.replica_store SELECT unnest($1), $2, $3",
                  ARGUMENTS(oid_list_argument(model_relations(relation)), oid_argument(GetUserId()),
                            bigint_argument(count)));
}

int replica_count(Oid relation)
{
    QueryResult chosen =
        catalog_query("SELECT replicas FROM dpsynth.replica_store JOIN pg_class ON oid = model"
                      " WHERE model = $1 AND (chosen_by = $2 OR chosen_by = relowner)"
                      " ORDER BY chosen_by = $2 DESC, replicas DESC",
                      ARGUMENTS(oid_argument(relation), oid_argument(GetUserId())));
    return chosen.count > 0 ? DatumGetInt32(result_value(&chosen, 0, 0, NULL)) : DEFAULT_REPLICAS;
}
