#include "pg/train/retrain.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"
#include "pg/train/recipe.h"
#include "pg/train/train.h"
#include "pg/util/ownership.h"
#include "pg/util/query.h"
#include "pg/util/session.h"

/* A load often takes the name of what it replaces, so a source's name counts before its OID. */
static const char RECIPE_QUERY[] =
    "SELECT CASE WHEN schema_id IS NULL THEN coalesce(to_regclass(trained_on)::oid, former.oid)"
    "  ELSE coalesce(to_regnamespace(quote_ident(whole.source_name))::oid, relnamespace) END,"
    " coalesce(charge.delta, stored.delta), stored.method, options || '{\"replace\": true}', "
    "settings"
    " FROM dpsynth.model_store AS stored JOIN dpsynth.recipe_store AS recipe ON recipe.model = $1"
    " LEFT JOIN dpsynth.ledger_store AS charge ON charge.id = ledger_id"
    " LEFT JOIN dpsynth.schema_store AS whole ON whole.id = schema_id"
    " LEFT JOIN pg_class AS former ON former.oid = stored.source"
    " WHERE stored.model = $1 AND NOT imported";

static TrainingRequest read_recipe(Oid model, double epsilon, Datum *settings)
{
    QueryResult recipe = catalog_query(RECIPE_QUERY, ARGUMENTS(oid_argument(model)));
    Oid source =
        recipe.count > 0 ? DatumGetObjectId(result_value(&recipe, 0, 0, NULL)) : InvalidOid;
    if (!OidIsValid(source))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" has no source to retrain on", get_rel_name(model)),
                errhint("Train it again, with the option \"replace\"."));
    *settings = result_value(&recipe, 0, 4, NULL);
    bool is_schema = is_schema_relation(model);
    return (TrainingRequest){
        .model_name = is_schema ? quote_identifier(get_namespace_name(get_rel_namespace(model)))
                                : relation_sql_name(model),
        .source = is_schema ? InvalidOid : source,
        .source_schema = is_schema ? source : InvalidOid,
        .epsilon = epsilon,
        .delta = DatumGetFloat8(result_value(&recipe, 0, 1, NULL)),
        .method = result_text(&recipe, 0, 2),
        .options = result_text(&recipe, 0, 3),
        .replaced_model = model,
    };
}

/* The options hold the owner's expressions, which must not run with the caller's rights. */
static SavedRole become_trainer(Oid model, double epsilon, TrainingRequest *request)
{
    Oid caller = GetUserId();
    Oid owner = lock_own_relation(model, AccessShareLock);
    Datum settings;
    *request = read_recipe(model, epsilon, &settings);

    SavedRole saved = become_role(owner);
    apply_settings(settings, PGC_USERSET);
    if (caller != owner && sources_depend_on_session(training_sources(request)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("only its owner can retrain model \"%s\"", get_rel_name(model)),
                errdetail("The rows of its source depend on the session that reads them."),
                errhint("Connect as \"%s\".", GetUserNameFromId(owner, false)));
    require_same_custom_settings(model);
    return saved;
}

void check_retraining(Oid model, double epsilon)
{
    TrainingRequest request;
    SavedRole saved = become_trainer(model, epsilon, &request);
    check_training(&request);
    restore_role(saved);
}

void retrain_model(Oid model, double epsilon)
{
    TrainingRequest request;
    SavedRole saved = become_trainer(model, epsilon, &request);
    train_model(&request);
    restore_role(saved);
}
