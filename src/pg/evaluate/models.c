#include "pg/evaluate/models.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "model/links.h"
#include "pg/ledger/access.h"
#include "pg/store/schema_relations.h"

ModelSet open_model_set(Oid relation)
{
    Evaluation named = open_evaluation(relation);
    List *relations = named.model->name ? model_relations(relation) : list_make1_oid(relation);
    ModelSet models = {palloc(list_length(relations) * sizeof(Evaluation))};
    ListCell *cell;
    foreach(cell, relations) {
        if (lfirst_oid(cell) == relation)
            models.named = models.count;
        models.tables[models.count++] =
            lfirst_oid(cell) == relation ? named : open_evaluation(lfirst_oid(cell));
    }
    return models;
}

bool is_whole_schema(const ModelSet *models)
{
    return models->tables->model->name != NULL;
}

bool has_sources(const ModelSet *models)
{
    for (int table = 0; table < models->count; table++)
        if (!OidIsValid(models->tables[table].source))
            return false;
    return true;
}

bool may_compare_with_sources(const ModelSet *models)
{
    /* No column has an empty name, so that asks for the whole table, keys and all. */
    for (const Evaluation *one = models->tables; one < models->tables + models->count; one++)
        if (!may_read_source(one->source, is_whole_schema(models) ? list_make1("") : one->columns,
                             GetUserId()))
            return false;
    return true;
}

static List *unit_key(const Evaluation *table)
{
    List *unit = table->unit ? list_make1(pstrdup(table->unit)) : NIL;
    if (!unit || !may_read_source(table->source, unit, GetUserId()))
        return NIL;
    return list_make1(duplicate(&(ForeignKey){0, NO_TABLE, unit}, 1, sizeof(ForeignKey)));
}

/* NULL if the parent's relation was dropped. */
static ForeignKey *key_of_link(const ModelSet *models, int child, const Link *link)
{
    for (int parent = 0; parent < models->count; parent++) {
        const Model *above = models->tables[parent].model;
        if (above->position != link->parent)
            continue;
        ForeignKey key = {child, parent};
        for (int field = 0; field < link->width; field++) {
            key.child_columns =
                lappend(key.child_columns,
                        models->tables[child].model->schema.columns[link->columns[field]].name);
            key.parent_columns = lappend(key.parent_columns,
                                         above->schema.columns[link->parent_columns[field]].name);
        }
        return duplicate(&key, 1, sizeof key);
    }
    return NULL;
}

List *model_keys(const ModelSet *models)
{
    if (!is_whole_schema(models))
        return unit_key(models->tables);
    List *keys = NIL;
    for (int child = 0; child < models->count; child++) {
        const Links *links = models->tables[child].model->links;
        for (int i = 0; links && i < links->link_count; i++) {
            ForeignKey *key = key_of_link(models, child, &links->links[i]);
            keys = key ? lappend(keys, key) : keys;
        }
    }
    return keys;
}

TableSet pair_with_sources(const ModelSet *models, const char *options, bool wants_labels)
{
    TableSet set = {palloc0(models->count * sizeof(ComparedTable)), models->count,
                    model_keys(models)};
    for (int table = 0; table < set.count; table++) {
        set.tables[table].name = get_rel_name(models->tables[table].source);
        set.tables[table].is_public = models->tables[table].is_public;
    }
    for (int table = 0; table < set.count; table++) {
        ComparisonRequest request = evaluation_request(&models->tables[table], options);
        request.wants_labels = wants_labels;
        request.ignores_column_options = table != models->named;
        request.categorical = keys_to_public_tables(&set, table);
        set.tables[table].plan = plan_comparison(request);
    }
    return set;
}
