#include "pg/jobs/table_set.h"

#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/host.h"
#include "pg/expr/parse.h"
#include "pg/store/cache.h"
#include "pg/types/allowed.h"
#include "pg/util/ownership.h"

void record_table_set(TableSet *set)
{
    for (int i = 0; i < list_length(set->targets); i++) {
        QueryResult row = catalog_query(
            "INSERT INTO dpsynth.materialization_store"
            " (target, model, private, row_count, scale, first_of_set)"
            " VALUES ($1, $2, $3, $4, $5, nullif($6, 0)) RETURNING coalesce(first_of_set, id)",
            ARGUMENTS(oid_argument(list_nth_oid(set->targets, i)),
                      oid_argument(list_nth_oid(set->models, i)), bool_argument(set->is_private),
                      set->row_count, set->scale, bigint_argument(set->id)));
        set->id = DatumGetInt64(result_value(&row, 0, 0, NULL));
    }
}

static QueryResult read_set(Oid target)
{
    return catalog_query(
        "SELECT target::oid, model::oid, row_count, scale, private, coalesce(first_of_set, id)"
        " FROM dpsynth.materialization_store JOIN pg_class ON oid = target"
        " WHERE coalesce(first_of_set, id) = (SELECT coalesce(first_of_set, id)"
        "  FROM dpsynth.materialization_store WHERE target = $1) ORDER BY id",
        ARGUMENTS(oid_argument(target)));
}

TableSet lock_table_set(Oid target)
{
    Oid owner = lock_own_relation(target, AccessShareLock);
    QueryResult rows = read_set(target);
    if (rows.count == 0)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" was not made by dpsynth_materialize", get_rel_name(target)),
                errhint("The view dpsynth.materializations lists the tables that were."));
    TableSet set = {DatumGetInt64(result_value(&rows, 0, 5, NULL)),
                    result_oids(&rows, 0),
                    result_oids(&rows, 1),
                    {INT8OID},
                    {FLOAT8OID},
                    DatumGetBool(result_value(&rows, 0, 4, NULL))};
    set.row_count.value = result_value(&rows, 0, 2, &set.row_count.is_null);
    set.scale.value = result_value(&rows, 0, 3, &set.scale.is_null);
    ListCell *cell;
    foreach(cell, set.targets)
        if (lock_own_relation(lfirst_oid(cell), ShareRowExclusiveLock) != owner)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("\"%s\" and \"%s\" are refreshed together, but have different owners",
                           get_rel_name(target), get_rel_name(lfirst_oid(cell))),
                    errhint("Give them one owner."));
    return set;
}

void require_models(const TableSet *set)
{
    ListCell *target, *model;
    forboth(target, set->targets, model, set->models) {
        if (!get_rel_name(lfirst_oid(model)))
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("the model of \"%s\" was dropped", get_rel_name(lfirst_oid(target))),
                    errhint("Drop the table, and materialize another model."));
    }
}

List *draw_samples(TableSet *set)
{
    QueryResult models = catalog_query("SELECT private FROM dpsynth.model_store WHERE model = ANY "
                                       "($1) ORDER BY position FOR SHARE",
                                       ARGUMENTS(oid_list_argument(set->models)));
    /* The tables' grants were made for private rows. */
    if (set->is_private && models.count > 0 && !DatumGetBool(result_value(&models, 0, 0, NULL)))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the model of \"%s\" is no longer private",
                       get_rel_name(linitial_oid(set->targets))),
                errhint("Replace it with a private one, or materialize it under another name."));
    catalog_query("UPDATE dpsynth.materialization_store SET is_of_former_source = false"
                  " WHERE target = ANY ($1) AND is_of_former_source",
                  ARGUMENTS(oid_list_argument(set->targets)));

    if (!set->seed_is_set)
        strong_random(&set->seed, sizeof set->seed);
    List *samples = NIL;
    ListCell *cell;
    foreach(cell, set->models) {
        QueryResult call = catalog_query("SELECT dpsynth.sample_call($1, $2, $3, $4)",
                                         ARGUMENTS(oid_argument(lfirst_oid(cell)), set->row_count,
                                                   set->scale, bigint_argument((int64)set->seed)));
        samples = lappend(samples, result_text(&call, 0, 0));
    }
    return samples;
}

/* By changing a column's type, a model's owner could have a cast run with another's rights. */
static void require_allowed_casts(Oid target, Oid model)
{
    QueryResult casts = catalog_query(
        "SELECT attname, sampled.atttypid, filled.atttypid"
        " FROM pg_attribute AS filled JOIN pg_attribute AS sampled USING (attname)"
        " WHERE filled.attrelid = $1 AND sampled.attrelid = $2"
        " AND attname = ANY (dpsynth.filled_columns($1, $2))"
        " AND filled.atttypid <> sampled.atttypid"
        " AND (SELECT count(DISTINCT relowner) FROM pg_class WHERE oid IN ($1, $2)) > 1",
        ARGUMENTS(oid_argument(target), oid_argument(model)));
    for (uint64 row = 0; row < casts.count; row++) {
        Oid from = DatumGetObjectId(result_value(&casts, row, 1, NULL));
        Oid to = DatumGetObjectId(result_value(&casts, row, 2, NULL));
        const char *forbidden =
            forbidden_part(cast_expression((Node *)makeVar(1, 1, from, -1, InvalidOid, 0), to, -1));
        if (forbidden)
            ereport(
                ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("column \"%s\" of \"%s\" no longer has the type that its model has",
                       result_text(&casts, row, 0), get_rel_name(target)),
                errdetail("The cast uses %s, which may not run while rows are made.", forbidden),
                errhint("Give them one type, or materialize the model again."));
    }
}

char *insert_statement(const TableSet *set, const List *samples, int place)
{
    require_allowed_casts(list_nth_oid(set->targets, place), list_nth_oid(set->models, place));
    QueryResult statement = catalog_query("SELECT dpsynth.insert_statement($1, $2, $3)",
                                          ARGUMENTS(oid_argument(list_nth_oid(set->targets, place)),
                                                    oid_argument(list_nth_oid(set->models, place)),
                                                    text_argument(list_nth(samples, place))));
    return result_text(&statement, 0, 0);
}

Argument definition_argument(Oid model)
{
    const char *definition = load_model(model)->definition;
    return (Argument){
        JSONBOID, DirectFunctionCall1(jsonb_in, CStringGetDatum(definition ? definition : "{}"))};
}
