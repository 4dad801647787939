#include "pg/store/destination.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"
#include "pg/util/ownership.h"
#include "pg/util/query.h"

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

static Destination find_place(RangeVar *name, const Schema *schema, bool replace)
{
    Destination destination = {.name = name->relname};
    /* With a lock, this also requires ownership of an existing relation. */
    destination.namespace = RangeVarGetAndCheckCreationNamespace(
        name, replace ? AccessShareLock : NoLock, &destination.replaced);

    if (!OidIsValid(destination.replaced)) {
        check_name_is_free(destination);
    } else if (replace) {
        require_model_relation(destination.replaced);
        if (is_schema_relation(destination.replaced))
            ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                    errmsg("\"%s\" is one table of a schema's model", destination.name),
                    errhint("Replace the whole of it, or choose another name."));
        check_columns_are_kept(destination.replaced, schema);
    } else {
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
                errmsg("relation \"%s\" already exists", destination.name),
                errhint("Choose another name or, if it is a model, set \"replace\" to true."));
    }
    return destination;
}

Destination find_destination(const char *name, const Schema *schema, bool replace)
{
    Destination destination = find_place(parse_relation_name(name), schema, replace);
    check_types_are_usable(schema);
    return destination;
}

static int find_table(const Model *model, const char *name)
{
    for (int i = 0; i < model_table_count(model); i++)
        if (!model_table(model, i)->is_hidden && strcmp(model_table(model, i)->name, name) == 0)
            return i;
    return NONE;
}

/* By the tables that they serve, since the relations may have been renamed or moved. */
static void match_old_relations(SchemaDestination *destination, const Model *model, bool replace)
{
    QueryResult old = catalog_query(
        "SELECT model::oid, table_name, schema_id FROM dpsynth.model_store"
        " JOIN pg_class ON oid = model WHERE schema_id ="
        " (SELECT schema_id FROM dpsynth.model_store WHERE model = $1) ORDER BY position",
        ARGUMENTS(oid_argument(find_schema_relation(destination->namespace))));
    if (old.count > 0 && !replace)
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_SCHEMA),
                errmsg("schema \"%s\" already holds the model of a schema", destination->name),
                errhint("Choose another name, or set \"replace\" to true."));
    for (uint64 row = 0; row < old.count; row++) {
        Oid relation = DatumGetObjectId(result_value(&old, row, 0, NULL));
        lock_own_relation(relation, AccessShareLock);
        int table = find_table(model, result_text(&old, row, 1));
        if (table == NONE)
            ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                    errmsg("the new model has no table \"%s\"", result_text(&old, row, 1)),
                    errhint("First run DROP FOREIGN TABLE %s.", relation_sql_name(relation)));
        check_columns_are_kept(relation, &model_table(model, table)->schema);
        destination->tables[table].replaced = relation;
        destination->old_id = result_text(&old, row, 2);
    }
}

SchemaDestination find_schema_destination(const char *target, const Model *model, bool replace)
{
    SchemaDestination destination = {.name = parse_namespace_name(target)};
    destination.namespace = find_creation_namespace(destination.name);
    destination.tables = palloc0(model_table_count(model) * sizeof(Destination));
    match_old_relations(&destination, model, replace);
    for (int i = 0; i < model_table_count(model); i++) {
        const Model *table = model_table(model, i);
        Destination *place = &destination.tables[i];
        if (table->is_hidden)
            continue;
        check_types_are_usable(&table->schema);
        place->name = table->name;
        if (OidIsValid(destination.namespace) && !OidIsValid(place->replaced))
            *place = find_place(makeRangeVar(pstrdup(destination.name), table->name, -1),
                                &table->schema, replace);
    }
    return destination;
}
