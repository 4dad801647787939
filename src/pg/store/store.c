/*
 * Creating, replacing and dropping models. A replacement is an UPDATE of one catalog row, so
 * readers are not blocked, and each sees the old model or the new one as it would a table's rows.
 */
#include "pg/store/store.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/store/access.h"
#include "pg/store/relation.h"
#include "pg/util/query.h"

/* Where a model goes. */
typedef struct Destination {
    Oid namespace;
    const char *name;
    Oid replaced; /* or InvalidOid */
} Destination;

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

/* Views may depend on every column of the relation, so the new model must have them all. */
static void check_columns_are_kept(Oid relation, const Schema *schema)
{
    Relation table = relation_open(relation, AccessShareLock);
    for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);
        if (attribute->attisdropped)
            continue;
        const char *name = NameStr(attribute->attname);
        const Column *column = find_schema_column(schema, name_in_model(relation, i + 1));
        if (!column)
            ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                    errmsg("the new model has no column \"%s\"", name),
                    errhint("First run ALTER FOREIGN TABLE %s DROP COLUMN %s.",
                            relation_sql_name(relation), quote_identifier(name)));
        Oid type;
        int32 modifier;
        resolve_column_type(column, &type, &modifier);
        if (type != attribute->atttypid || modifier != attribute->atttypmod)
            ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                    errmsg("the new model changes the type of column \"%s\"", name),
                    errhint("First run ALTER FOREIGN TABLE %s ALTER COLUMN %s TYPE %s.",
                            relation_sql_name(relation), quote_identifier(name),
                            format_type_with_typemod(type, modifier)));
    }
    relation_close(table, NoLock);
}

static void check_types_are_usable(const Schema *schema)
{
    for (int i = 0; i < schema->column_count; i++) {
        Oid type;
        int32 modifier;
        resolve_column_type(&schema->columns[i], &type, &modifier);
        Datum usable = DirectFunctionCall2(has_type_privilege_id, ObjectIdGetDatum(type),
                                           CStringGetTextDatum("USAGE"));
        if (!DatumGetBool(usable))
            aclcheck_error_type(ACLCHECK_NO_PRIV, type);
    }
}

/* What CREATE FOREIGN TABLE would refuse, although no relation has the name. */
static void check_name_is_free(Destination destination)
{
    if (IsCatalogNamespace(destination.namespace) || IsToastNamespace(destination.namespace))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("a model cannot be in a system schema"), errhint("Name another schema."));
    Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(destination.name),
                               ObjectIdGetDatum(destination.namespace));
    /* PostgreSQL renames an array type out of the way. */
    if (OidIsValid(type) && !type_is_array(type))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("type \"%s\" already exists", destination.name),
                errhint("A model has a row type of its own name, so choose another."));
}

static Destination find_destination(const char *name, const Schema *schema, bool replace)
{
    RangeVar *parsed = parse_relation_name(name);
    Destination destination = {.name = parsed->relname};
    /* With a lock, this also requires ownership of an existing relation. */
    destination.namespace = RangeVarGetAndCheckCreationNamespace(
        parsed, replace ? AccessShareLock : NoLock, &destination.replaced);
    check_types_are_usable(schema);

    if (!OidIsValid(destination.replaced)) {
        check_name_is_free(destination);
    } else if (replace) {
        require_model_relation(destination.replaced);
        check_columns_are_kept(destination.replaced, schema);
    } else {
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
                errmsg("relation \"%s\" already exists", destination.name),
                errhint("Choose another name or, if it is a model, set \"replace\" to true."));
    }
    return destination;
}

void check_model_name(const char *name, const Schema *schema, bool replace)
{
    Destination destination = find_destination(name, schema, replace);
    /* Any serialization failure must come now, before the budget is charged. */
    if (OidIsValid(destination.replaced) && IsolationUsesXactSnapshot() && !XactReadOnly)
        catalog_query("SELECT FROM dpsynth.model_store WHERE model = $1 FOR NO KEY UPDATE",
                      ARGUMENTS(oid_argument(destination.replaced)));
}

static Argument column_names_argument(const Schema *schema)
{
    Datum *names = palloc(schema->column_count * sizeof *names);
    for (int i = 0; i < schema->column_count; i++)
        names[i] = CStringGetTextDatum(schema->columns[i].name);
    ArrayType *array =
        construct_array(names, schema->column_count, TEXTOID, -1, false, TYPALIGN_INT);
    return (Argument){TEXTARRAYOID, PointerGetDatum(array)};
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

static void write_catalog_row(Oid relation, const Model *model, Oid source, int64 ledger_id)
{
    Writer stored = model_write(model);
    text *weights = cstring_to_text_with_len((const char *)stored.bytes, (int)stored.length);
    deallocate(stored.bytes);
    catalog_query(
        "INSERT INTO dpsynth.model_store VALUES ($1, $2, $3, $4, $5 = 0, $6, $7,"
        "  nullif($5, 0), $8::jsonb, $9, $10::name[], clock_timestamp(), $11)"
        " ON CONFLICT (model) WHERE model <> 0::oid DO UPDATE"
        " SET (source, method, private, imported, epsilon, delta,"
        "  ledger_id, mechanisms, row_count, columns, created_at, weights) ="
        " (excluded.source, excluded.method, excluded.private, excluded.imported, excluded.epsilon,"
        "  excluded.delta, excluded.ledger_id, excluded.mechanisms, excluded.row_count,"
        "  excluded.columns, excluded.created_at, excluded.weights)",
        ARGUMENTS(oid_argument(relation), oid_argument(source), text_argument(model->method),
                  bool_argument(model_is_private(model)), bigint_argument(ledger_id),
                  double_argument(model->epsilon), double_argument(model->delta),
                  text_argument(model->mechanisms), bigint_argument(Max(model->row_count, 0)),
                  column_names_argument(&model->schema), {BYTEAOID, PointerGetDatum(weights)}));
    pfree(weights);
}

/* No event trigger sees a temporary model go, or a restore leave a model's relation out. */
static void forget_orphans(void)
{
    if (!IsolationUsesXactSnapshot())
        catalog_query("DELETE FROM dpsynth.model_store WHERE ctid = ANY (ARRAY("
                      " SELECT ctid FROM dpsynth.model_store"
                      " WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = model)"
                      " FOR UPDATE SKIP LOCKED))",
                      NULL);
}

Oid store_model(const char *name, const Model *model, Oid source, int64 ledger_id, bool replace)
{
    Destination destination = find_destination(name, &model->schema, replace);
    Oid relation = destination.replaced;
    if (OidIsValid(relation)) {
        add_new_columns(relation, &model->schema);
        /* Cached plans hold the old row count. */
        CacheInvalidateRelcacheByRelid(relation);
    } else {
        relation = create_model_relation(destination.namespace, destination.name, &model->schema);
    }
    write_catalog_row(relation, model, source, ledger_id);
    forget_orphans();
    return relation;
}

void drop_model(Oid relation)
{
    require_model_relation(relation);
    run_query(psprintf("DROP FOREIGN TABLE %s", relation_sql_name(relation)), NULL);
    catalog_query("DELETE FROM dpsynth.model_store WHERE model = $1",
                  ARGUMENTS(oid_argument(relation)));
}
