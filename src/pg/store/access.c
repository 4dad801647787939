#include "pg/store/access.h"

#include <math.h>

#include "miscadmin.h"
#include "parser/parse_func.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/store/cache.h"
#include "pg/store/schema_relations.h"
#include "pg/util/ownership.h"

bool model_is_private(const Model *model)
{
    return isfinite(model->epsilon);
}

static bool may_select(Oid relation, const Bitmapset *columns)
{
    if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
        return true;
    for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
        if (pg_attribute_aclcheck(relation, column, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            return false;
    return pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

void require_select_privilege(Oid relation, const Bitmapset *columns)
{
    if (!may_select(relation, columns))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(relation));
}

/* Called directly, because a query of the user's own would need a new snapshot. */
static bool may_see_real_values(Oid relation, const Model *model)
{
    QueryResult stored = find_model_origin(relation, model);
    List *name = list_make2(makeString("dpsynth"), makeString("may_see_real_values"));
    return stored.count == 1 && DatumGetBool(OidFunctionCall3(LookupFuncName(name, -1, NULL, false),
                                                              ObjectIdGetDatum(relation),
                                                              result_value(&stored, 0, 0, NULL),
                                                              result_value(&stored, 0, 1, NULL)));
}

void require_access_to_real_values(Oid relation, const Model *model)
{
    if (!model_is_private(model) && !may_see_real_values(relation, model))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for model \"%s\", which is not private",
                       get_rel_name(relation)),
                errdetail("Its rows are only for roles that may read its source. If that is gone "
                          "or foreign, they are only for the model's owner."),
                errhint("To share synthetic rows, train with a private method."));
}

/* The weights hold every table, even one whose relation was dropped to keep it from readers. */
void require_right_to_export(Oid relation, const Model *model)
{
    List *relations = model_relations(relation);
    ListCell *cell;
    foreach(cell, relations) {
        Oid one = lfirst_oid(cell);
        if (pg_class_aclcheck(one, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(one));
        require_access_to_real_values(one, model);
    }
    if (model->name && list_length(relations) < model->table_count)
        lock_own_relation(relation, AccessShareLock);
}
