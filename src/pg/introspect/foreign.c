/* Foreign keys: where their values come from. Real keys are used only if the user asks. */
#include "pg/introspect/draft.h"

#include <math.h>

#include "catalog/partition.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/store/store.h"

static bool holds_attribute(const ForeignKeyCacheInfo *key, AttrNumber attribute)
{
    for (int i = 0; i < key->nkeys; i++)
        if (key->conkey[i] == attribute)
            return true;
    return false;
}

/* A key to a partitioned table is listed again for each partition, after the one to the table. */
static List *foreign_keys(const Draft *draft)
{
    List *keys = copyObjectImpl(RelationGetFKeyList(draft->relation));
    ListCell *cell, *other;
    foreach(cell, keys) {
        Oid parent = ((ForeignKeyCacheInfo *)lfirst(cell))->confrelid;
        List *ancestors = get_rel_relispartition(parent) ? get_partition_ancestors(parent) : NIL;
        foreach(other, keys) {
            if (list_member_oid(ancestors, ((ForeignKeyCacheInfo *)lfirst(other))->confrelid)) {
                keys = foreach_delete_current(keys, cell);
                break;
            }
        }
    }
    return keys;
}

/* The option on a column speaks of the narrowest foreign key that holds it. */
static ForeignKeyCacheInfo *narrowest_key(List *keys, AttrNumber attribute)
{
    ForeignKeyCacheInfo *narrowest = NULL;
    ListCell *cell;
    foreach(cell, keys) {
        ForeignKeyCacheInfo *key = lfirst(cell);
        if (holds_attribute(key, attribute) && (!narrowest || key->nkeys < narrowest->nkeys))
            narrowest = key;
    }
    return narrowest;
}

static Oid parent_model(const char *name)
{
    Oid relation = find_model(name);
    if (isinf(load_model(relation)->epsilon))
        fail(FAULT_INVALID_ARGUMENT, "Train the parent with a private method.",
             "model \"%s\" is not private, so it cannot be a parent", name);
    return relation;
}

static void add_parent(Draft *draft, const ForeignKeyCacheInfo *key, const char *option)
{
    Schema *schema = draft->schema;
    bool is_public = strcmp(option, "public") == 0;
    Oid relation = is_public ? key->confrelid : parent_model(option);
    char *name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                            get_rel_name(relation));
    StringInfo fields = makeStringInfo();
    for (int i = 0; i < key->nkeys; i++) {
        Column *column = &schema->columns[draft->column_of_attribute[key->conkey[i]]];
        if (column->parent != NONE || column->treatment == TREATMENT_COMPUTED)
            fail(FAULT_INVALID_ARGUMENT, "Give \"parent\" for only one of its foreign keys.",
                 "column \"%s\" cannot take its values from %s: %s", column->name, name,
                 column->reason);
        treat(column, TREATMENT_REFERENCE,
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

static void add_parents(Draft *draft, List *keys)
{
    List *added = NIL;
    draft->schema->parents = ALLOCATE(Parent, list_length(keys));
    for (int i = 0; i < draft->schema->column_count; i++) {
        const char *option = draft->columns[i].options->parent;
        ForeignKeyCacheInfo *key = narrowest_key(keys, draft->columns[i].attribute);
        if (option && !key)
            fail(FAULT_INVALID_ARGUMENT, "For a short list of values, use \"categories\".",
                 "column \"%s\" has the option \"parent\" but no foreign key",
                 draft->schema->columns[i].name);
        if (option && !list_member_ptr(added, key)) {
            add_parent(draft, key, option);
            added = lappend(added, key);
        }
    }
}

void treat_foreign_keys(Draft *draft)
{
    List *keys = foreign_keys(draft);
    add_parents(draft, keys);
    for (int i = 0; i < draft->schema->column_count; i++) {
        Column *column = &draft->schema->columns[i];
        const ColumnOptions *options = draft->columns[i].options;
        const ForeignKeyCacheInfo *key = narrowest_key(keys, draft->columns[i].attribute);
        draft->columns[i].is_foreign_key = key != NULL;
        if (key && column_is_plain(column) && !column->bounds.exhaustive &&
            !column->assumed_public && !options->skip && !draft->columns[i].is_unit)
            treat(column, TREATMENT_PLACEHOLDER,
                  psprintf("it refers to %s, and no \"parent\" is given",
                           quote_identifier(get_rel_name(key->confrelid))));
    }
}

void treat_self_references(Draft *draft)
{
    ListCell *cell;
    foreach(cell, foreign_keys(draft)) {
        const ForeignKeyCacheInfo *key = lfirst(cell);
        if (key->confrelid != RelationGetRelid(draft->relation) || key->nkeys != 1)
            continue;
        int from = draft->column_of_attribute[key->conkey[0]];
        int to = draft->column_of_attribute[key->confkey[0]];
        Column *column = &draft->schema->columns[from];
        if (column->treatment == TREATMENT_PLACEHOLDER &&
            draft->schema->columns[to].treatment == TREATMENT_KEY) {
            treat(column, TREATMENT_REFERENCE, "it refers to an earlier row of the sample");
            column->anchor = to;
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
