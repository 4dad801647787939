#include "pg/evaluate/evaluation.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "model/links.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/transforms/summary.h"
#include "pg/util/query.h"

/* A synthetic row has an identity of its own. A public row has its real one, which only labels it.
 */
static bool identifies_a_row(const Model *model, int column)
{
    for (int position = 0; position < model_table_count(model); position++) {
        const Links *links = model_table(model, position)->links;
        for (int i = 0; links && i < links->link_count; i++) {
            const Link *link = &links->links[i];
            if (position == model->position && link->kind != LINK_LOOKUP &&
                columns_include(link->columns, link->width, column))
                return true;
            if (link->parent == model->position && link->width == 1 &&
                link->parent_columns[0] == column)
                return true;
        }
    }
    return false;
}

static bool should_resemble(const Model *model, int column)
{
    const Column *described = &model->schema.columns[column];
    return column_is_modelled(described) ||
           (described->transform == TRANSFORM_LINKED && !identifies_a_row(model, column));
}

Evaluation open_evaluation(Oid relation)
{
    LockRelationOid(relation, AccessShareLock);
    require_model_relation(relation);
    Evaluation evaluation = {load_model(relation), relation};
    evaluation.is_public = evaluation.model->links && evaluation.model->links->is_public;
    QueryResult stored = catalog_read(
        "SELECT m.source::oid, m.ledger_id, coalesce(m.unit, l.unit) FROM dpsynth.model_store m "
        "LEFT JOIN dpsynth.ledger_store l ON l.id = m.ledger_id WHERE m.model = $1",
        ARGUMENTS(oid_argument(relation)));
    if (stored.count > 0) {
        evaluation.source = DatumGetObjectId(result_value(&stored, 0, 0, NULL));
        evaluation.ledger_id = DatumGetInt64(result_value(&stored, 0, 1, NULL));
        evaluation.unit = result_text(&stored, 0, 2);
    }
    if (!get_rel_name(evaluation.source))
        evaluation.source = InvalidOid;
    const Schema *schema = &evaluation.model->schema;
    for (Column *column = schema->columns; column < schema->columns + schema->column_count;
         column++) {
        if (!should_resemble(evaluation.model, (int)(column - schema->columns)))
            continue;
        evaluation.columns = lappend(evaluation.columns, column->name);
        if (!has_only_placeholders(evaluation.model, column))
            evaluation.compared = lappend(evaluation.compared, column->name);
    }
    return evaluation;
}

static const char *target_of(const Schema *schema)
{
    for (int column = 0; column < schema->column_count && schema->target_feature != NONE; column++)
        if (column_feature(&schema->columns[column]) == schema->target_feature)
            return schema->columns[column].name;
    return NULL;
}

ComparisonRequest evaluation_request(const Evaluation *evaluation, const char *options)
{
    List *names = relation_columns(evaluation->relation), *origins = NIL;
    ListCell *cell;
    foreach(cell, names)
        origins = lappend(origins, name_in_model(evaluation->relation,
                                                 get_attnum(evaluation->relation, lfirst(cell))));
    return (ComparisonRequest){
        .relations = {evaluation->source, evaluation->relation},
        .columns = evaluation->compared,
        .synthetic_names = names,
        .synthetic_origins = origins,
        .options = options,
        .default_target = options ? target_of(&evaluation->model->schema) : NULL,
        .synthetic_rows = evaluation->model->row_count,
    };
}
