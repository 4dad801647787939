#include "pg/evaluate/evaluation.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "pg/ledger/access.h"
#include "pg/store/relation.h"
#include "pg/store/store.h"
#include "pg/transforms/summary.h"
#include "pg/util/query.h"

Evaluation open_evaluation(Oid relation)
{
    LockRelationOid(relation, AccessShareLock);
    require_model_relation(relation);
    Evaluation evaluation = {load_model(relation), relation};
    QueryResult stored =
        catalog_read("SELECT source::oid, ledger_id FROM dpsynth.model_store WHERE model = $1",
                     ARGUMENTS(oid_argument(relation)));
    if (stored.count > 0) {
        evaluation.source = DatumGetObjectId(result_value(&stored, 0, 0, NULL));
        evaluation.ledger_id = DatumGetInt64(result_value(&stored, 0, 1, NULL));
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

bool may_see_exact_metrics(const Evaluation *evaluation)
{
    return may_read_source(evaluation->source, evaluation->columns, GetUserId());
}

/* An empty name, which no column has, stands for one that was dropped from the relation. */
static List *names_in_relation(const Evaluation *evaluation)
{
    List *present = relation_columns(evaluation->relation), *original = NIL, *names = NIL;
    ListCell *cell, *wanted;
    foreach(cell, present)
        original = lappend(original, name_in_model(evaluation->relation,
                                                   get_attnum(evaluation->relation, lfirst(cell))));
    foreach(wanted, evaluation->compared) {
        int position = position_in(original, lfirst(wanted));
        names = lappend(names, position < 0 ? "" : list_nth(present, position));
    }
    return names;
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
    return (ComparisonRequest){
        .relations = {evaluation->source, evaluation->relation},
        .columns = evaluation->compared,
        .synthetic_columns = names_in_relation(evaluation),
        .options = options,
        .default_target = options ? target_of(&evaluation->model->schema) : NULL,
        .synthetic_rows = evaluation->model->row_count,
    };
}
