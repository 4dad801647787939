/*
 * Creating, replacing and dropping models. A replacement is an UPDATE of catalog rows, so
 * readers are not blocked, and each sees the old model or the new one as it would a table's rows.
 */
#include "pg/store/store.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "pg/store/access.h"
#include "pg/store/destination.h"
#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"
#include "pg/util/query.h"

/* What the catalog rows of one training share. */
typedef struct Entry {
    int64 ledger_id;
    const char *schema_id; /* NULL for a model of one table */
    Argument weights;
} Entry;

Oid find_model(const char *name)
{
    Oid relation = RangeVarGetRelid(parse_relation_name(name), AccessShareLock, true);
    if (!OidIsValid(relation))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("model \"%s\" does not exist", name),
                errhint("The view dpsynth.models lists the models."));
    require_model_relation(relation);
    return relation;
}

/* Any serialization failure must come now, before the budget is charged. */
static void lock_replaced_row(Destination destination)
{
    if (OidIsValid(destination.replaced) && IsolationUsesXactSnapshot() && !XactReadOnly)
        catalog_query("SELECT FROM dpsynth.model_store WHERE model = $1 FOR NO KEY UPDATE",
                      ARGUMENTS(oid_argument(destination.replaced)));
}

void check_model_name(const char *name, const Schema *schema, bool replace)
{
    lock_replaced_row(find_destination(name, schema, replace));
}

void check_schema_model_name(const char *target, const Model *model, bool replace)
{
    SchemaDestination destination = find_schema_destination(target, model, replace);
    for (int i = 0; i < model_table_count(model); i++)
        lock_replaced_row(destination.tables[i]);
}

static Argument column_names_argument(const Schema *schema)
{
    List *names = NIL;
    for (int i = 0; i < schema->column_count; i++)
        names = lappend(names, schema->columns[i].name);
    return text_list_argument(names);
}

/* Columns that the old model had stay as they are: the owner may have dropped them on purpose. */
static void add_new_columns(Oid relation, const Schema *schema)
{
    QueryResult added = catalog_query(
        "SELECT (number - 1)::int"
        " FROM dpsynth.model_store, unnest($2::name[]) WITH ORDINALITY AS new(name, number)"
        " WHERE model = $1 AND name <> ALL (columns) AND NOT EXISTS"
        "  (SELECT FROM pg_attribute WHERE attrelid = $1"
        "   AND (attname = name OR 'column_name=' || name = ANY (attfdwoptions)))"
        " ORDER BY number",
        ARGUMENTS(oid_argument(relation), column_names_argument(schema)));
    for (uint64 i = 0; i < added.count; i++)
        add_relation_column(relation,
                            &schema->columns[DatumGetInt32(result_value(&added, i, 0, NULL))]);
}

static void write_catalog_row(Oid relation, const Model *model, Oid source, const Entry *entry)
{
    catalog_query(
        "INSERT INTO dpsynth.model_store (model, source, method, private, imported, epsilon, delta,"
        "  ledger_id, mechanisms, row_count, columns, created_at, weights, unit, schema_id,"
        "  position, table_name, priors)"
        " VALUES ($1, $2, $3, $4, $5 = 0, $6, $7, nullif($5, 0), $8::jsonb, $9, $10::name[],"
        "  clock_timestamp(), $11, $12, $13::uuid, $14, $15, $16)"
        " ON CONFLICT (model) WHERE model <> 0::oid DO UPDATE"
        " SET (source, method, private, imported, epsilon, delta, ledger_id, mechanisms, row_count,"
        "  columns, created_at, weights, unit, schema_id, position, table_name, priors) ="
        " (excluded.source, excluded.method, excluded.private, excluded.imported, excluded.epsilon,"
        "  excluded.delta, excluded.ledger_id, excluded.mechanisms, excluded.row_count,"
        "  excluded.columns, excluded.created_at, excluded.weights, excluded.unit,"
        "  excluded.schema_id, excluded.position, excluded.table_name, excluded.priors)",
        ARGUMENTS(oid_argument(relation), oid_argument(source), text_argument(model->method),
                  bool_argument(model_is_private(model)), bigint_argument(entry->ledger_id),
                  double_argument(model->epsilon), double_argument(model->delta),
                  text_argument(model->mechanisms), bigint_argument(Max(model->row_count, 0)),
                  column_names_argument(&model->schema), entry->weights, text_argument(model->unit),
                  text_argument(entry->schema_id), bigint_argument(model->position),
                  text_argument(model->name), text_argument(describe_ancestry(model->ancestry))));
}

/* An imported model does not say which columns of its parents it took. */
static void record_parents(Oid relation, const Model *model)
{
    List *names = NIL, *select_lists = NIL;
    for (int i = 0; !model->name && i < model->schema.parent_count; i++) {
        const Parent *parent = &model->schema.parents[i];
        names = lappend(names, parent->select_list ? parent->relation : "");
        select_lists = lappend(select_lists, parent->select_list ? parent->select_list : "");
    }
    catalog_query("UPDATE dpsynth.model_store SET parent_columns = $3, parents = ARRAY("
                  " SELECT coalesce(nullif(name, '')::regclass::oid, 0)::dpsynth.relation_id"
                  " FROM unnest($2) AS name) WHERE model = $1",
                  ARGUMENTS(oid_argument(relation), text_list_argument(names),
                            text_list_argument(select_lists)));
}

/* No event trigger sees a temporary model go, or a restore leave a model's relation out. */
static void forget_orphans(void)
{
    if (!IsolationUsesXactSnapshot())
        catalog_query("SELECT dpsynth.forget_orphans()", NULL);
}

static Oid store_table(Destination destination, const Model *model, Oid source, const Entry *entry)
{
    Oid relation = destination.replaced;
    if (OidIsValid(relation)) {
        add_new_columns(relation, &model->schema);
        /* Cached plans hold the old row count. */
        CacheInvalidateRelcacheByRelid(relation);
    } else {
        relation = create_model_relation(destination.namespace, destination.name, &model->schema);
    }
    run_query("SELECT dpsynth.describe_relation($1, $2::pg_catalog.jsonb, $3)",
              ARGUMENTS({REGCLASSOID, ObjectIdGetDatum(relation)}, text_argument(model->definition),
                        bool_argument(!OidIsValid(destination.replaced))));
    write_catalog_row(relation, model, source, entry);
    record_parents(relation, model);
    return relation;
}

/* Foreign keys are kept if they lead to one of the `sources`. */
static void read_definition(Model *model, Oid source, List *sources)
{
    QueryResult definition =
        catalog_query("SELECT dpsynth.table_definition($1, $2)",
                      ARGUMENTS(oid_argument(source), oid_list_argument(sources)));
    model->definition = result_text(&definition, 0, 0);
}

Oid store_model(const char *name, Model *model, Oid source, int64 ledger_id, bool replace)
{
    Destination destination = find_destination(name, &model->schema, replace);
    if (OidIsValid(source))
        read_definition(model, source, list_make1_oid(source));
    Writer stored = model_write(model);
    Entry entry = {ledger_id, .weights = bytes_argument(stored.bytes, stored.length)};
    deallocate(stored.bytes);
    Oid relation = store_table(destination, model, source, &entry);
    pfree(DatumGetPointer(entry.weights.value));
    forget_orphans();
    return relation;
}

void rewrite_model(Oid relation, const Model *model)
{
    Writer stored = model_write(model);
    catalog_query(
        "UPDATE dpsynth.model_store"
        " SET weights = $2, row_count = $3, created_at = clock_timestamp() WHERE model = $1",
        ARGUMENTS(oid_argument(relation), bytes_argument(stored.bytes, stored.length),
                  bigint_argument(Max(model->row_count, 0))));
    CacheInvalidateRelcacheByRelid(relation);
}

/* Stores the weights once. Each relation's row holds their checksum in their place. */
static Entry write_schema_row(const SchemaDestination *destination, const Model *model, Oid source,
                              int64 ledger_id)
{
    Writer stored = model_write(model);
    Argument weights = bytes_argument(stored.bytes, stored.length);
    Entry entry = {ledger_id,
                   .weights = bytes_argument(stored.bytes + stored.length - MODEL_CHECKSUM_BYTES,
                                             MODEL_CHECKSUM_BYTES)};
    deallocate(stored.bytes);
    QueryResult row = catalog_query(
        "INSERT INTO dpsynth.schema_store (id, source_name, made_namespace, weights)"
        " VALUES (coalesce($1::uuid, gen_random_uuid()), $2, $3, $4) ON CONFLICT (id) DO UPDATE"
        " SET source_name = excluded.source_name, weights = excluded.weights RETURNING id",
        ARGUMENTS(text_argument(destination->old_id),
                  text_argument(get_namespace_name(get_rel_namespace(source))),
                  bool_argument(!OidIsValid(destination->namespace)), weights));
    pfree(DatumGetPointer(weights.value));
    entry.schema_id = result_text(&row, 0, 0);
    return entry;
}

Oid store_schema_model(const char *target, Model *model, const Oid *sources, int64 ledger_id,
                       bool replace)
{
    SchemaDestination destination = find_schema_destination(target, model, replace);
    List *listed = NIL;
    for (int i = 0; sources && i < model->table_count; i++)
        listed = lappend_oid(listed, sources[i]);
    for (int i = 0; sources && i < model->table_count; i++)
        read_definition(model->tables[i], sources[i], listed);

    Entry entry =
        write_schema_row(&destination, model, sources ? sources[0] : InvalidOid, ledger_id);
    if (!OidIsValid(destination.namespace))
        run_query(psprintf("CREATE SCHEMA %s", quote_identifier(destination.name)), NULL);
    Oid first = InvalidOid;
    for (int i = 0; i < model->table_count; i++) {
        if (model->tables[i]->is_hidden)
            continue;
        destination.tables[i].namespace = get_namespace_oid(destination.name, false);
        Oid relation = store_table(destination.tables[i], model->tables[i],
                                   sources ? sources[i] : InvalidOid, &entry);
        if (!OidIsValid(first))
            first = relation;
    }
    forget_orphans();
    return first;
}

static bool is_own_empty_namespace(Oid namespace)
{
    return catalog_query(
               "SELECT FROM pg_namespace n WHERE oid = $1 AND pg_has_role($2, nspowner, 'USAGE')"
               " AND NOT EXISTS (SELECT FROM pg_depend"
               "  WHERE (refclassid, refobjid, deptype) = (n.tableoid, n.oid, 'n'))",
               ARGUMENTS(oid_argument(namespace), oid_argument(GetUserId())))
               .count > 0;
}

void drop_model(Oid relation)
{
    require_model_relation(relation);
    Oid namespace = get_rel_namespace(relation);
    List *relations = model_relations(relation);
    bool made_namespace = catalog_query("SELECT FROM dpsynth.model_store JOIN dpsynth.schema_store"
                                        " ON id = schema_id WHERE model = $1 AND made_namespace",
                                        ARGUMENTS(oid_argument(relation)))
                              .count > 0;
    run_query(psprintf("DROP FOREIGN TABLE %s", relation_sql_names(relations)), NULL);
    catalog_query("DELETE FROM dpsynth.model_store WHERE model = ANY ($1)",
                  ARGUMENTS(oid_list_argument(relations)));
    if (made_namespace && is_own_empty_namespace(namespace))
        run_query(psprintf("DROP SCHEMA %s", quote_identifier(get_namespace_name(namespace))),
                  NULL);
}
