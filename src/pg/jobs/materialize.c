/* Plain tables of synthetic rows, and their refreshing by hand or through pg_cron. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "pg/store/access.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/train/retrain.h"
#include "pg/util/arguments.h"
#include "pg/util/ownership.h"
#include "pg/util/query.h"

/* NULL unless pg_cron is loaded. SQL would show the setting to superusers only. */
static const char *cron_database(void)
{
    if (GetConfigOptionFlags("cron.database_name", true) & GUC_CUSTOM_PLACEHOLDER)
        return NULL;
    return GetConfigOption("cron.database_name", true, false);
}

/* Without a number, as many rows as the model's relation has at the time. */
static void fill_table(Oid target, Oid model, Argument row_count)
{
    QueryResult insert =
        catalog_query("SELECT dpsynth.fill_statement($1, $2, $3)",
                      ARGUMENTS(oid_argument(target), oid_argument(model), row_count));
    run_query(result_text(&insert, 0, 0), NULL);
}

static Oid create_table(text *name, Oid model)
{
    RangeVar *parsed = makeRangeVarFromNameList(textToQualifiedNameList(name));
    Oid namespace = RangeVarGetCreationNamespace(parsed);
    if (isAnyTempNamespace(namespace))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a materialized table cannot be temporary"),
                errhint("Use CREATE TEMPORARY TABLE ... AS SELECT on the model."));
    run_query(psprintf("CREATE TABLE %s (LIKE %s)",
                       quote_qualified_identifier(get_namespace_name(namespace), parsed->relname),
                       relation_sql_name(model)),
              NULL);
    return get_relname_relid(parsed->relname, namespace);
}

static Argument passed_argument(FunctionCallInfo fcinfo, int index, Oid type)
{
    return (Argument){type, PG_GETARG_DATUM(index), PG_ARGISNULL(index)};
}

PG_FUNCTION_INFO_V1(dpsynth_materialize);

Datum dpsynth_materialize(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "target");
    Oid model = PG_GETARG_OID(0);
    Argument row_count = passed_argument(fcinfo, 2, INT8OID);
    Argument schedule = passed_argument(fcinfo, 3, TEXTOID);
    Argument retrain_epsilon = passed_argument(fcinfo, 4, FLOAT8OID);

    require_model_relation(model);
    if (!retrain_epsilon.is_null) {
        if (schedule.is_null)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("retrain_epsilon needs a schedule"),
                    errhint("To retrain once, pass retrain_epsilon to dpsynth_refresh."));
        check_retraining(model, DatumGetFloat8(retrain_epsilon.value));
    }

    Oid target = create_table(PG_GETARG_TEXT_PP(1), model);
    bool is_private = model_is_private(load_model(model));
    catalog_query("INSERT INTO dpsynth.materialization_store "
                  "(target, model, private, row_count, schedule, retrain_epsilon) "
                  "VALUES ($1, $2, $3, $4, $5, $6)",
                  ARGUMENTS(oid_argument(target), oid_argument(model), bool_argument(is_private),
                            row_count, schedule, retrain_epsilon));
    if (!schedule.is_null)
        run_query("SELECT dpsynth.schedule_refresh($1, $2)",
                  ARGUMENTS(oid_argument(target), text_argument(cron_database())));
    fill_table(target, model, row_count);
    if (!is_private)
        ereport(WARNING, errmsg("model \"%s\" is not private", get_rel_name(model)),
                errhint("Keep \"%s\" as secret as the source.", get_rel_name(target)));
    PG_RETURN_OID(target);
}

/* Returns its model, row count and privacy. The lock holds back writers, and no reader. */
static QueryResult lock_materialization(FunctionCallInfo fcinfo, Oid *owner)
{
    require_argument(fcinfo, 0, "target");
    Oid target = PG_GETARG_OID(0);
    *owner = lock_own_relation(target, ShareRowExclusiveLock);
    QueryResult entry = catalog_query("SELECT model::oid, row_count, private FROM "
                                      "dpsynth.materialization_store WHERE target = $1",
                                      ARGUMENTS(oid_argument(target)));
    if (entry.count == 0)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" was not made by dpsynth_materialize", get_rel_name(target)),
                errhint("The view dpsynth.materializations lists the tables that were."));
    return entry;
}

/*
 * The table's grants were made for private rows. This comes after the fill, so that it also sees a
 * replacement that was committed just before it.
 */
static void require_still_private(Oid model, Oid target)
{
    if (catalog_query("SELECT FROM dpsynth.model_store WHERE model = $1 AND private",
                      ARGUMENTS(oid_argument(model)))
            .count == 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the model of \"%s\" is no longer private", get_rel_name(target)),
                errhint("Replace it with a private one, or materialize it under another name."));
}

PG_FUNCTION_INFO_V1(dpsynth_refresh);

Datum dpsynth_refresh(PG_FUNCTION_ARGS)
{
    Oid owner;
    QueryResult entry = lock_materialization(fcinfo, &owner);
    Oid target = PG_GETARG_OID(0);
    Oid model = DatumGetObjectId(result_value(&entry, 0, 0, NULL));
    Argument row_count = {INT8OID};
    row_count.value = result_value(&entry, 0, 1, &row_count.is_null);
    if (!get_rel_name(model))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the model of \"%s\" was dropped", get_rel_name(target)),
                errhint("Drop the table, and materialize another model."));
    catalog_query("UPDATE dpsynth.materialization_store SET refreshed_at = now() WHERE target = $1",
                  ARGUMENTS(oid_argument(target)));
    if (!PG_ARGISNULL(1))
        retrain_model(model, PG_GETARG_FLOAT8(1));

    /* Triggers and index expressions are the owner's, and get no rights beyond the owner's. */
    bool is_owner = owner == GetUserId();
    SavedRole saved = is_owner ? (SavedRole){0} : become_role(owner);
    fill_table(target, model, row_count);
    if (!is_owner)
        restore_role(saved);
    if (DatumGetBool(result_value(&entry, 0, 2, NULL)))
        require_still_private(model, target);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_unschedule);

Datum dpsynth_unschedule(PG_FUNCTION_ARGS)
{
    Oid owner;
    lock_materialization(fcinfo, &owner);
    QueryResult changed =
        catalog_query("UPDATE dpsynth.materialization_store SET schedule = NULL, "
                      "retrain_epsilon = NULL WHERE target = $1 AND schedule IS NOT NULL",
                      ARGUMENTS(oid_argument(PG_GETARG_OID(0))));
    PG_RETURN_BOOL(changed.count > 0);
}
