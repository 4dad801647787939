/* The SQL functions that move and drop stored models. */
#include "postgres.h"

#include "pg/generate/rows.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/train/children.h"
#include "pg/util/arguments.h"
#include "pg/util/query.h"

PG_FUNCTION_INFO_V1(dpsynth_export);
Datum dpsynth_export(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    Oid relation = PG_GETARG_OID(0);
    require_model_relation(relation);
    require_select_privilege(relation, NULL);
    bytea *weights = load_weights(relation);
    require_right_to_export(relation, parse_model(weights));
    PG_RETURN_BYTEA_P(weights);
}

static void check_table_names(const Model *model)
{
    for (int i = 0; i < model->table_count; i++) {
        const Model *table = model->tables[i];
        require_intact(table->is_hidden || table == model || model->name, "a table has no name");
        require_intact(table->is_hidden || !model->name ||
                           (table->name && strlen(table->name) < NAMEDATALEN),
                       "a table's name is missing or too long");
    }
}

PG_FUNCTION_INFO_V1(dpsynth_import);
Datum dpsynth_import(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    require_argument(fcinfo, 1, "blob");
    require_argument(fcinfo, 2, "replace");
    char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    bool replace = PG_GETARG_BOOL(2);
    Model *model = parse_model(PG_GETARG_BYTEA_PP(1));
    check_table_names(model);
    for (int i = 0; i < model->table_count; i++)
        check_imported_model(model->tables[i]);
    Oid relation = model->name ? store_schema_model(name, model, NULL, 0, replace)
                               : store_model(name, model, InvalidOid, 0, replace);
    update_children(relation);
    PG_RETURN_OID(relation);
}

PG_FUNCTION_INFO_V1(dpsynth_drop);
Datum dpsynth_drop(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    drop_model(PG_GETARG_OID(0));
    PG_RETURN_VOID();
}
