#include "pg/jobs/materialize.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "pg/jobs/bulk_load.h"
#include "pg/store/access.h"
#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"
#include "pg/store/store.h"
#include "pg/util/version.h"

static Oid create_table(Oid namespace, const char *name, Oid model)
{
    require_updated_catalog();
    require_select_privilege(model, NULL);
    if (OidIsValid(get_relname_relid(name, namespace)))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
                errmsg("relation \"%s\" already exists in schema \"%s\"", name,
                       get_namespace_name(namespace)),
                errhint("Choose another name. To give a materialized table new rows, call "
                        "dpsynth_refresh."));
    QueryResult table = run_query(
        "SELECT dpsynth.create_table($1, $2, $3)",
        ARGUMENTS(text_argument(quote_qualified_identifier(get_namespace_name(namespace), name)),
                  oid_argument(model), definition_argument(model)));
    return DatumGetObjectId(result_value(&table, 0, 0, NULL));
}

/* A definition names a parent by its place among the tables of the source, or 0 for its own. */
static Argument by_position(const TableSet *set, const List *oids)
{
    List *placed = NIL;
    ListCell *model, *oid;
    forboth(model, set->models, oid, oids) {
        const Model *table = load_model(lfirst_oid(model));
        while (table->name && list_length(placed) < table->position)
            placed = lappend_oid(placed, InvalidOid);
        placed = lappend_oid(placed, lfirst_oid(oid));
    }
    return oid_list_argument(placed);
}

static void record_rules(Oid target, QueryResult rules)
{
    catalog_query("UPDATE dpsynth.materialization_store SET rules = rules || $2 WHERE target = $1",
                  ARGUMENTS(oid_argument(target), {JSONBOID, result_value(&rules, 0, 0, NULL)}));
}

/* After the rows, since building an index or checking a key at once is faster than row by row. */
static void add_parts(const TableSet *set, const char *kind)
{
    Argument parents = by_position(set, set->targets), models = by_position(set, set->models);
    ListCell *target, *model;
    forboth(target, set->targets, model, set->models) {
        QueryResult rules =
            run_query("SELECT dpsynth.add_parts($1, $2, $3, $4, $5, $6)",
                      ARGUMENTS(oid_argument(lfirst_oid(target)), oid_argument(lfirst_oid(model)),
                                definition_argument(lfirst_oid(model)), text_argument(kind),
                                parents, models));
        record_rules(lfirst_oid(target), rules);
    }
}

static void fill_new_tables(TableSet *set, Schedule schedule)
{
    Oid first = linitial_oid(set->models);
    set->is_private = model_is_private(load_model(first));
    record_table_set(set);
    set_schedule(set, schedule);
    List *samples = draw_samples(set);
    bool is_bulk = can_bulk_load(set);
    if (is_bulk)
        bulk_load(set);
    for (int i = 0; i < list_length(set->targets); i++) {
        if (!is_bulk)
            run_query(insert_statement(set, samples, i), NULL);
        record_rules(list_nth_oid(set->targets, i),
                     catalog_query("SELECT dpsynth.not_null_rules($1)",
                                   ARGUMENTS(oid_argument(list_nth_oid(set->models, i)))));
    }
    add_parts(set, "checks");
    add_parts(set, "indexes");
    add_parts(set, "foreign_keys");
    run_query("SELECT dpsynth.advance_sequences(pg_catalog.unnest($1))",
              ARGUMENTS(oid_list_argument(set->targets)));
    if (!set->is_private)
        ereport(WARNING, errmsg("model \"%s\" is not private", get_rel_name(first)),
                errhint("Keep \"%s\" as secret as the source.",
                        get_rel_name(linitial_oid(set->targets))));
}

Oid materialize_model(Oid model, const char *target, Argument row_count, Schedule schedule)
{
    require_model_relation(model);
    RangeVar *name = parse_relation_name(target);
    Oid namespace = RangeVarGetCreationNamespace(name);
    if (isAnyTempNamespace(namespace))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a materialized table cannot be temporary"),
                errhint("Use CREATE TEMPORARY TABLE ... AS SELECT on the model."));
    TableSet set = {.targets = list_make1_oid(create_table(namespace, name->relname, model)),
                    .models = list_make1_oid(model),
                    .row_count = row_count,
                    .scale = {FLOAT8OID, .is_null = true}};
    fill_new_tables(&set, schedule);
    return linitial_oid(set.targets);
}

Oid materialize_schema(Oid source, const char *target, double scale, Schedule schedule)
{
    check_scale(scale);
    Oid first = find_schema_relation(source);
    if (!OidIsValid(first))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("there is no model of a schema in \"%s\"",
                       DatumGetCString(DirectFunctionCall1(regnamespaceout, source))),
                errhint("Name a schema that dpsynth_train_schema made."));
    const char *name = parse_namespace_name(target);
    if (!OidIsValid(find_creation_namespace(name)))
        run_query(psprintf("CREATE SCHEMA %s", quote_identifier(name)), NULL);
    Oid namespace = get_namespace_oid(name, false);

    TableSet set = {.models = model_relations(first),
                    .row_count = {INT8OID, .is_null = true},
                    .scale = double_argument(scale),
                    .seed = relation_row_range(first, load_model(first)).seed,
                    .seed_is_set = true};
    ListCell *cell;
    foreach(cell, set.models) {
        Oid model = lfirst_oid(cell);
        set.targets = lappend_oid(set.targets, create_table(namespace, get_rel_name(model), model));
    }
    fill_new_tables(&set, schedule);
    return namespace;
}
