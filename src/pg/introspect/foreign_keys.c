#include "pg/introspect/foreign_keys.h"

#include <math.h>

#include "access/relation.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/common.h"
#include "pg/introspect/base_tables.h"
#include "pg/introspect/unique.h"
#include "pg/store/store.h"
#include "pg/util/names.h"
#include "pg/util/query.h"

typedef struct ForeignKey {
    const BaseTable *table;
    const ForeignKeyCacheInfo *definition;
    List *columns; /* of the source; NONE for one that a view leaves out */
} ForeignKey;

static bool is_shown(const ForeignKey *key)
{
    return !list_member_int(key->columns, NONE);
}

/* PostgreSQL copies a key to each partition of its table, and for each partition of its parent. */
static bool is_copy(const ForeignKeyCacheInfo *definition, const List *tables)
{
    Oid original = GetSysCacheOid1(CONSTROID, Anum_pg_constraint_conparentid,
                                   ObjectIdGetDatum(definition->conoid));
    if (!OidIsValid(original))
        return false;
    Oid owner = GetSysCacheOid1(CONSTROID, Anum_pg_constraint_conrelid, ObjectIdGetDatum(original));
    const ListCell *cell;
    foreach(cell, tables)
        if (RelationGetRelid(((BaseTable *)lfirst(cell))->relation) == owner)
            return true;
    return false;
}

static List *foreign_keys(const SchemaBuilder *builder)
{
    List *keys = NIL;
    ListCell *cell, *definition;
    foreach(cell, builder->tables) {
        const BaseTable *table = lfirst(cell);
        foreach(definition, (List *)copyObjectImpl(RelationGetFKeyList(table->relation))) {
            ForeignKey key = {table, lfirst(definition)};
            bool is_supplied = false;
            for (int i = 0; i < key.definition->nkeys; i++) {
                int column = table->columns[key.definition->conkey[i]];
                key.columns = lappend_int(key.columns, column);
                is_supplied |= column != NONE && builder->columns[column].options->supplied;
            }
            if (!is_supplied && !is_copy(key.definition, builder->tables))
                keys = lappend(keys, duplicate(&key, 1, sizeof key));
        }
    }
    return keys;
}

/* The option on a column speaks of the narrowest foreign key that holds it. */
static ForeignKey *narrowest_key(List *keys, int column)
{
    ForeignKey *narrowest = NULL;
    ListCell *cell;
    foreach(cell, keys) {
        ForeignKey *key = lfirst(cell);
        if (list_member_int(key->columns, column) &&
            (!narrowest || list_length(key->columns) < list_length(narrowest->columns)))
            narrowest = key;
    }
    return narrowest;
}

/* A column on which the option "parent" would speak of this key, the last if several; or NONE. */
static int naming_column(List *keys, const ForeignKey *key)
{
    int column = NONE;
    ListCell *cell;
    foreach(cell, is_shown(key) ? key->columns : NIL)
        if (narrowest_key(keys, lfirst_int(cell)) == key)
            column = lfirst_int(cell);
    return column;
}

static bool has_public_parent(const SchemaBuilder *builder, const ForeignKey *key)
{
    ListCell *cell;
    foreach(cell, key->columns) {
        const Column *column =
            lfirst_int(cell) == NONE ? NULL : &builder->schema->columns[lfirst_int(cell)];
        if (!column || column->parent == NONE || !column->assumed_public)
            return false;
    }
    return true;
}

/*
 * The key by which many rows lead to one: this key or, if it is one to one, a key of its parent.
 * NULL if there is none. The rows that refer to another row of their own table are not that row's.
 */
static const ForeignKeyCacheInfo *repeating_key(Relation table, const ForeignKeyCacheInfo *key,
                                                List **visited)
{
    if (key->confrelid == key->conrelid)
        return NULL;
    if (!is_unique_over(table, key->conkey, key->nkeys))
        return key;
    if (list_member_oid(*visited, key->confrelid))
        return NULL;
    *visited = lappend_oid(*visited, key->confrelid);
    check_stack_depth();
    Relation parent = relation_open(key->confrelid, AccessShareLock);
    const ForeignKeyCacheInfo *found = NULL;
    ListCell *cell;
    foreach(cell, (List *)copyObjectImpl(RelationGetFKeyList(parent)))
        found = found ? found : repeating_key(parent, lfirst(cell), visited);
    relation_close(parent, AccessShareLock);
    return found;
}

static const ForeignKeyCacheInfo *may_repeat_a_person(const SchemaBuilder *builder,
                                                      const ForeignKey *key)
{
    List *visited = list_make1_oid(key->definition->conrelid);
    return has_public_parent(builder, key)
               ? NULL
               : repeating_key(key->table->relation, key->definition, &visited);
}

static const char *as_json(const char *name)
{
    StringInfo json = makeStringInfo();
    escape_json(json, name);
    return json->data;
}

/* Each way out, as options that can be pasted. */
static char *unit_hint(const SchemaBuilder *builder, List *keys, List *repeating)
{
    StringInfo hint = makeStringInfo(), parents = makeStringInfo();
    bool can_be_public = true;
    ListCell *cell;
    foreach(cell, repeating) {
        const ForeignKey *key = lfirst(cell);
        const ForeignKeyCacheInfo *definition = key->definition;
        int named = naming_column(keys, key),
            column = named != NONE ? named : llast_int(key->columns);
        const char *name = column != NONE
                               ? builder->schema->columns[column].name
                               : get_attname(definition->conrelid,
                                             definition->conkey[definition->nkeys - 1], false);
        appendStringInfo(
            hint, "If a row of %s is a person, %spass options => %s.\n",
            quote_identifier(get_rel_name(definition->confrelid)),
            column == NONE ? psprintf("add %s to the view and ", quote_identifier(name)) : "",
            quote_literal_cstr(psprintf("{\"unit\": %s}", as_json(name))));
        appendStringInfo(parents, "%s%s: {\"parent\": \"public\"}", parents->len ? ", " : "",
                         as_json(name));
        can_be_public &= named != NONE;
        const ForeignKeyCacheInfo *further = may_repeat_a_person(builder, key);
        if (further != definition)
            appendStringInfo(hint, "If a row of %s is a person, use dpsynth_train_schema.\n",
                             quote_identifier(get_rel_name(further->confrelid)));
    }
    if (can_be_public)
        appendStringInfo(hint, "If what they refer to is no secret, pass options => %s.\n",
                         quote_literal_cstr(psprintf("{\"columns\": {%s}}", parents->data)));
    appendStringInfoString(hint,
                           "To protect single rows only, pass options => '{\"unit\": null}'.");
    return hint->data;
}

void require_unit(const SchemaBuilder *builder)
{
    if (builder->options->unit_is_stated)
        return;
    List *keys = foreign_keys(builder), *repeating = NIL;
    ListCell *key;
    foreach(key, keys)
        if (may_repeat_a_person(builder, lfirst(key)))
            repeating = lappend(repeating, lfirst(key));
    if (!repeating)
        return;
    const ForeignKeyCacheInfo *first = may_repeat_a_person(builder, linitial(repeating));
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("one person may have several rows in \"%s\", so it needs the option \"unit\"",
                   RelationGetRelationName(builder->relation)),
            errdetail("Foreign key \"%s\" lets many rows refer to one row of \"%s\". Protecting "
                      "each row by itself would reveal a person who has many.",
                      get_constraint_name(first->conoid), get_rel_name(first->confrelid)),
            errhint("%s", unit_hint(builder, keys, repeating)));
}

static Oid parent_model(const char *name)
{
    Oid relation = find_model(name);
    if (isinf(load_model(relation)->epsilon))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("model \"%s\" is not private, so it cannot be a parent", name),
                errhint("Train the parent with a private method."));
    return relation;
}

static void add_parent(SchemaBuilder *builder, const ForeignKey *foreign_key, const char *option)
{
    const ForeignKeyCacheInfo *key = foreign_key->definition;
    Schema *schema = builder->schema;
    bool is_public = strcmp(option, "public") == 0;
    Oid relation = is_public ? key->confrelid : parent_model(option);
    char *name = relation_sql_name(relation);
    StringInfo fields = makeStringInfo();
    for (int i = 0; i < key->nkeys; i++) {
        Column *column = &schema->columns[list_nth_int(foreign_key->columns, i)];
        if (column->parent != NONE || column->transform == TRANSFORM_COMPUTED)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("column \"%s\" cannot take its values from %s: %s", column->name, name,
                           column->reason),
                    errhint("Give \"parent\" for only one of its foreign keys."));
        set_transform(
            column, TRANSFORM_REFERENCE,
            psprintf(is_public ? "it refers to %s, declared public" : "it refers to model %s",
                     name));
        column->parent = schema->parent_count;
        column->parent_field = i;
        column->assumed_public = is_public;
        appendStringInfo(fields, "%s%s", i ? ", " : "",
                         quote_identifier(get_attname(key->confrelid, key->confkey[i], false)));
    }
    run_query(psprintf("SELECT %s FROM %s LIMIT 0", fields->data, name), NULL);
    schema->parents[schema->parent_count++] = (Parent){name, fields->data, key->nkeys};
}

static void add_parents(SchemaBuilder *builder, List *keys)
{
    List *added = NIL;
    builder->schema->parents = ALLOCATE(Parent, list_length(keys));
    for (int i = 0; i < builder->schema->column_count; i++) {
        const char *option = builder->columns[i].options->parent;
        ForeignKey *key = narrowest_key(keys, i);
        if (option && (!key || !is_shown(key)))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("column \"%s\" has the option \"parent\" but no foreign key",
                           builder->schema->columns[i].name),
                    errhint("For a short list of values, use \"categories\"."));
        if (option && !list_member_ptr(added, key)) {
            add_parent(builder, key, option);
            added = lappend(added, key);
        }
    }
}

void treat_foreign_keys(SchemaBuilder *builder)
{
    List *keys = foreign_keys(builder);
    add_parents(builder, keys);
    for (int i = 0; i < builder->schema->column_count; i++) {
        Column *column = &builder->schema->columns[i];
        const ColumnOptions *options = builder->columns[i].options;
        const ForeignKey *key = narrowest_key(keys, i);
        builder->columns[i].is_foreign_key = key != NULL;
        if (key && column_is_plain(column) && !column->bounds.exhaustive &&
            !column->assumed_public && !options->skip && !builder->columns[i].is_unit) {
            column->advice =
                "Set \"parent\" to the parent's model, or to \"public\", so that the tables join.";
            set_transform(column, TRANSFORM_PLACEHOLDER,
                          psprintf("it refers to %s, and no \"parent\" is given",
                                   quote_identifier(get_rel_name(key->definition->confrelid))));
        }
    }
}

void treat_self_references(SchemaBuilder *builder)
{
    ListCell *cell;
    foreach(cell, foreign_keys(builder)) {
        const ForeignKey *key = lfirst(cell);
        const ForeignKeyCacheInfo *definition = key->definition;
        if (definition->confrelid != definition->conrelid || definition->nkeys != 1)
            continue;
        int from = linitial_int(key->columns), to = key->table->columns[definition->confkey[0]];
        if (from == NONE || to == NONE)
            continue;
        Column *column = &builder->schema->columns[from];
        if (column->transform == TRANSFORM_PLACEHOLDER &&
            builder->schema->columns[to].transform == TRANSFORM_KEY) {
            set_transform(column, TRANSFORM_SELF_REFERENCE,
                          "it refers to an earlier row of the sample");
            column->advice = NULL;
            add_input(column, to);
        }
    }
}

bool may_learn_parent_keys(const Schema *schema, int index)
{
    const Column *column = &schema->columns[index];
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++)
        for (int i = 0; i < key->column_count; i++)
            if (key->columns[i] == index)
                return false;
    return column->parent != NONE && column->assumed_public &&
           schema->parents[column->parent].field_count == 1;
}
