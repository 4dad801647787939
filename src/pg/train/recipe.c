#include "pg/train/recipe.h"

#include "utils/lsyscache.h"

#include "pg/store/schema_relations.h"
#include "pg/train/source.h"
#include "pg/util/query.h"
#include "pg/util/session.h"

bool sources_depend_on_session(const List *sources)
{
    ListCell *source;
    foreach(source, sources) {
        lock_source(lfirst_oid(source));
        if (rows_depend_on_session(lfirst_oid(source)))
            return true;
    }
    return false;
}

void record_recipe(Oid model, const char *options, const List *sources)
{
    catalog_query(
        "INSERT INTO dpsynth.recipe_store "
        "SELECT unnest($1), $2::jsonb, $3, names, salt, dpsynth.settings_digest(names, salt) "
        "FROM gen_random_uuid() AS salt, "
        "(SELECT CASE WHEN $4 THEN $5 ELSE '{}' END) AS kept(names) "
        "ON CONFLICT (model) WHERE model <> 0::oid DO UPDATE "
        "SET options = excluded.options, settings = excluded.settings, salt = excluded.salt, "
        "custom_settings = excluded.custom_settings, custom_digest = excluded.custom_digest",
        ARGUMENTS(oid_list_argument(model_relations(model)), text_argument(options),
                  {TEXTARRAYOID, lasting_settings()},
                  bool_argument(sources_depend_on_session(sources)),
                  {TEXTARRAYOID, custom_setting_names()}));
}

/* Under other values it might learn another tenant's rows, for the same readers. */
void require_same_custom_settings(Oid model)
{
    QueryResult changed = catalog_query(
        "SELECT array_to_string(custom_settings, ', ') FROM dpsynth.recipe_store "
        "WHERE model = $1 AND dpsynth.settings_digest(custom_settings, salt) <> custom_digest",
        ARGUMENTS(oid_argument(model)));
    if (changed.count > 0)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("model \"%s\" was trained under other values of %s", get_rel_name(model),
                   result_text(&changed, 0, 0)),
            errdetail("The rows of its source may depend on them, and they are not stored."),
            errhint("Set them as they were, or use dpsynth_train with the option \"replace\"."));
}
