#include "pg/evaluate/evaluation.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "model/links.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/transforms/summary.h"
#include "pg/util/query.h"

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
        if (!column_is_modelled(column))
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
