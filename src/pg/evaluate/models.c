#include "pg/evaluate/models.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "pg/ledger/access.h"
#include "pg/store/members.h"
#include "pg/store/relation.h"

ModelSet open_model_set(Oid relation)
{
    Evaluation named = open_evaluation(relation);
    List *relations = named.model->name ? model_members(relation) : list_make1_oid(relation);
    ModelSet models = {palloc(list_length(relations) * sizeof(Evaluation))};
    ListCell *cell;
    foreach(cell, relations) {
        if (lfirst_oid(cell) == relation)
            models.named = models.count;
        models.members[models.count++] =
            lfirst_oid(cell) == relation ? named : open_evaluation(lfirst_oid(cell));
    }
    return models;
}

bool is_whole_schema(const ModelSet *models)
{
    return models->members->model->name != NULL;
}

bool has_sources(const ModelSet *models)
{
    for (int member = 0; member < models->count; member++)
        if (!OidIsValid(models->members[member].source))
            return false;
    return true;
}

bool may_compare_with_sources(const ModelSet *models)
{
    /* No column has an empty name, so that asks for the whole table, keys and all. */
    for (const Evaluation *one = models->members; one < models->members + models->count; one++)
        if (!may_read_source(one->source, is_whole_schema(models) ? list_make1("") : one->columns,
                             GetUserId()))
            return false;
    return true;
}

List *model_keys(const ModelSet *models)
{
    const Evaluation *first = models->members;
    if (!is_whole_schema(models)) {
        List *unit = first->unit ? list_make1(pstrdup(first->unit)) : NIL;
        if (!unit || !find_schema_column(&first->model->schema, first->unit) ||
            !may_read_source(first->source, unit, GetUserId()))
            return NIL;
        ForeignKey *key = palloc(sizeof(ForeignKey));
        *key = (ForeignKey){0, NO_TABLE, unit};
        return list_make1(key);
    }
    Oid *sources = palloc(models->count * sizeof(Oid));
    for (int member = 0; member < models->count; member++)
        sources[member] = models->members[member].source;
    return foreign_keys_among(sources, models->count);
}

/* The keys to a public table are the real ones, so they can be compared too. */
static void add_public_keys(ComparisonRequest *request, const TableSet *set, int table)
{
    ListCell *cell, *column;
    foreach(cell, set->keys) {
        const ForeignKey *key = lfirst(cell);
        if (key->child != table || key->parent == NO_TABLE || !set->tables[key->parent].is_public)
            continue;
        foreach(column, key->child_columns)
            if (position_in(request->columns, lfirst(column)) < 0)
                request->columns = lappend(list_copy(request->columns), lfirst(column));
    }
    request->categorical = keys_to_public_tables(set, table);
}

TableSet pair_with_sources(const ModelSet *models, const char *options, bool wants_labels)
{
    TableSet set = {palloc0(models->count * sizeof(ComparedTable)), models->count,
                    model_keys(models)};
    for (int table = 0; table < set.count; table++) {
        set.tables[table].name = get_rel_name(models->members[table].source);
        set.tables[table].is_public = models->members[table].is_public;
    }
    for (int table = 0; table < set.count; table++) {
        ComparisonRequest request = evaluation_request(&models->members[table], options);
        request.wants_labels = wants_labels;
        request.ignores_column_options = table != models->named;
        add_public_keys(&request, &set, table);
        set.tables[table].plan = plan_comparison(request);
    }
    return set;
}
