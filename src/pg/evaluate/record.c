/* Recording a model's metrics: briefly after each training, and fully in dpsynth_evaluate. */
#include "pg/evaluate/record.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "pg/evaluate/comparison.h"
#include "pg/util/query.h"

static Argument array_argument(ArrayBuildState *elements)
{
    return (Argument){get_array_type(elements->element_type),
                      makeArrayResult(elements, CurrentMemoryContext)};
}

static void append_element(ArrayBuildState *elements, Argument element)
{
    accumArrayResult(elements, element.value, element.is_null, element.type, CurrentMemoryContext);
}

void store_scores(const Evaluation *evaluation, const TableSet *set, int table,
                  const Scores *scores)
{
    /* Waits for a retraining or another evaluation, and never puts old figures on a new model. */
    const Argument *training =
        ARGUMENTS(oid_argument(evaluation->relation), bigint_argument(evaluation->ledger_id));
    if (catalog_query(
            "SELECT FROM dpsynth.model_store WHERE model = $1 AND ledger_id = $2 FOR UPDATE",
            training)
            .count == 0)
        return;

    enum {
        METRIC,
        COLUMN,
        OTHER_COLUMN,
        VALUE,
        REASON,
        FROM_HOLDOUT,
        FIELDS
    };
    const Oid types[FIELDS] = {TEXTOID, TEXTOID, TEXTOID, FLOAT8OID, TEXTOID, BOOLOID};
    ArrayBuildState *fields[FIELDS],
        *columns = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int field = 0; field < FIELDS; field++)
        fields[field] = initArrayResult(types[field], CurrentMemoryContext, false);
    for (int i = 0; i < scores->count; i++) {
        const Score *score = &scores->items[i];
        append_element(fields[METRIC], text_argument(score->metric));
        append_element(fields[COLUMN], text_argument(score->column));
        append_element(fields[OTHER_COLUMN], text_argument(score->other_column));
        append_element(fields[VALUE],
                       (Argument){FLOAT8OID, Float8GetDatum(score->value), score->reason != NULL});
        append_element(fields[REASON], text_argument(score->reason));
        append_element(fields[FROM_HOLDOUT], bool_argument(score->from_holdout));
        CHECK_FOR_INTERRUPTS();
    }
    ListCell *cell;
    foreach(cell, evaluation->columns)
        append_element(columns, text_argument(lfirst(cell)));
    foreach(cell, set->keys)
        if (((ForeignKey *)lfirst(cell))->parent == NO_TABLE)
            append_element(columns, text_argument(evaluation->unit));
    ArrayBuildState *sources = initArrayResult(OIDOID, CurrentMemoryContext, false);
    for (int other = 0; other < set->count && evaluation->model->name; other++)
        append_element(sources, oid_argument(set->tables[other].plan.request.relations[REAL]));

    catalog_query("DELETE FROM dpsynth.metric_store WHERE model = $1", ARGUMENTS(training[0]));
    catalog_query(
        "INSERT INTO dpsynth.metric_store (model, ledger_id, columns, holdout, "
        "is_foreign, recorded_by, "
        "metrics, column_names, other_columns, figures, reasons, from_holdout, whole_sources) "
        "VALUES ($1, $2, $3::name[], $4, "
        "(SELECT bool_or(dpsynth.reads_foreign_table(source)) FROM unnest($13 || $4 || $5) AS "
        "source), "
        "$6, $7, $8, $9, $10, $11, $12, $13)",
        ARGUMENTS(training[0], training[1], array_argument(columns),
                  oid_argument(set->tables[table].plan.holdout), oid_argument(evaluation->source),
                  oid_argument(GetUserId()), array_argument(fields[METRIC]),
                  array_argument(fields[COLUMN]), array_argument(fields[OTHER_COLUMN]),
                  array_argument(fields[VALUE]), array_argument(fields[REASON]),
                  array_argument(fields[FROM_HOLDOUT]), array_argument(sources)));
}

static Scores failed_scores(const ComparisonPlan *plan, int sqlstate)
{
    const char *reason =
        psprintf("the comparison failed with SQLSTATE %s; dpsynth_evaluate tries again",
                 unpack_sql_state(sqlstate));
    Scores scores = {0};
    for (int column = 0; column < plan->settings.columns; column++) {
        Variable variable = plan->settings.variables[column];
        add_score(&scores,
                  (Score){variable.is_number ? "ks" : "tvd", variable.name, .reason = reason});
    }
    const char *const overall[] = {"column_shapes", "pair_trends", "worst_error",
                                   "identifiability"};
    for (size_t i = 0; i < lengthof(overall); i++)
        add_score(&scores, (Score){overall[i], .reason = reason});
    return scores;
}

/* The model is paid for, and only a cancel may now lose it. */
static Scores compare_or_give_reasons(const TableSet *set)
{
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    Scores *scores = palloc(sizeof(Scores));
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(memory);
    PG_TRY();
    {
        *scores = compare_table(set, 0, NULL).scores;
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        ErrorData *error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        MemoryContextSwitchTo(memory);
        CurrentResourceOwner = owner;
        if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
            ReThrowError(error);
        *scores = failed_scores(&set->tables->plan, error->sqlerrcode);
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    return *scores;
}

void record_training_metrics(Oid model, Oid source)
{
    /* The statement's own snapshot is older than the model. */
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    Evaluation evaluation = open_evaluation(model);
    evaluation.source = source;
    if (!evaluation.is_public) {
        ComparedTable table = {.plan = plan_comparison(evaluation_request(&evaluation, NULL))};
        TableSet set = {&table, 1};
        Scores scores = compare_or_give_reasons(&set);
        store_scores(&evaluation, &set, 0, &scores);
    }
    PopActiveSnapshot();
}
