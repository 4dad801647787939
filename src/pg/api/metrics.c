/* dpsynth_compare, dpsynth_compare_schema, dpsynth_evaluate, dpsynth_report and the estimates. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "metrics/estimates.h"
#include "pg/evaluate/comparison.h"
#include "pg/evaluate/record.h"
#include "pg/ledger/access.h"
#include "pg/report/page.h"
#include "pg/store/access.h"
#include "pg/util/arguments.h"

#define REASON_ATTRIBUTE 4
#define MAX_REASONS_SHOWN 8

static char *options_argument(FunctionCallInfo fcinfo, int index)
{
    require_argument(fcinfo, index, "options");
    return DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(index)));
}

/* With or without a `reason` column. */
static void return_scores(FunctionCallInfo fcinfo, const Scores *scores)
{
    InitMaterializedSRF(fcinfo, 0);
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    for (int i = 0; i < scores->count; i++) {
        const Score *score = &scores->items[i];
        const char *texts[] = {score->metric, score->column, score->other_column, NULL,
                               score->reason};
        Datum values[lengthof(texts)];
        bool nulls[lengthof(texts)];
        for (size_t field = 0; field < lengthof(texts); field++) {
            nulls[field] = !texts[field];
            values[field] = texts[field] ? CStringGetTextDatum(texts[field]) : 0;
        }
        values[REASON_ATTRIBUTE - 1] = Float8GetDatum(score->value);
        nulls[REASON_ATTRIBUTE - 1] = score->reason != NULL;
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
}

static void notice_reused_test_rows(const Scores *scores)
{
    const Score *reused = find_score(scores, "test_rows_in_training", NULL);
    if (reused && reused->value > REUSED_TEST_SHARE)
        ereport(NOTICE, errmsg("utility was tested on rows that the generator was trained on"),
                errdetail("That can flatter the synthetic rows."),
                errhint("Name rows that it never saw in the \"holdout\" option."));
}

/* For a result that has no column for them. */
static void notice_reasons(const Scores *scores)
{
    StringInfo reasons = makeStringInfo();
    int missing = 0, shown = 0;
    for (int i = 0; i < scores->count; i++) {
        const Score *score = &scores->items[i];
        missing += score->reason != NULL;
        if (score->reason && shown < MAX_REASONS_SHOWN && !strstr(reasons->data, score->reason))
            appendStringInfo(reasons, "%s%s: %s", shown++ ? "\n" : "", score->metric,
                             score->reason);
    }
    if (missing > 0)
        ereport(NOTICE,
                errmsg_plural("%d metric could not be computed, and is NULL",
                              "%d metrics could not be computed, and are NULL", missing, missing),
                errdetail("%s", reasons->data),
                errhint("dpsynth_compare_verbose gives the reason for each."));
}

/* `models` is NULL unless the scores are to be recorded. */
static Scores compare_tables(const TableSet *set, const ModelSet *models, bool is_schema)
{
    TableResult *results = palloc0(set->count * sizeof(TableResult));
    for (int table = 0; table < set->count; table++) {
        if (set->tables[table].is_public)
            continue;
        results[table] = compare_table(set, table, NULL);
        if (models)
            store_scores(&models->tables[table], set, table, &results[table].scores);
    }
    return is_schema ? schema_scores(set, results) : results->scores;
}

PG_FUNCTION_INFO_V1(dpsynth_compare);

/* Also dpsynth_compare_verbose. */
Datum dpsynth_compare(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "original");
    require_argument(fcinfo, 1, "synthetic");
    TableSet set = pair_relations(PG_GETARG_OID(0), PG_GETARG_OID(1), options_argument(fcinfo, 2));
    Scores scores = compare_tables(&set, NULL, false);
    return_scores(fcinfo, &scores);
    if (((ReturnSetInfo *)fcinfo->resultinfo)->setDesc->natts <= REASON_ATTRIBUTE)
        notice_reasons(&scores);
    notice_reused_test_rows(&scores);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_compare_schema);

Datum dpsynth_compare_schema(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "original");
    require_argument(fcinfo, 1, "synthetic");
    TableSet set = pair_schemas(PG_GETARG_OID(0), PG_GETARG_OID(1), options_argument(fcinfo, 2));
    Scores scores = compare_tables(&set, NULL, true);
    return_scores(fcinfo, &scores);
    return (Datum)0;
}

static void require_sources(const ModelSet *models)
{
    const char *name = get_rel_name(models->tables[models->named].relation);
    if (!has_sources(models))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" has no source to be compared with", name),
                errdetail("It was imported, or its source was dropped."),
                errhint("dpsynth_compare and dpsynth_compare_schema compare it with any other."));
    if (!may_compare_with_sources(models))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to evaluate model \"%s\"", name),
                errdetail("Exact metrics reveal real values."),
                errhint("It takes SELECT on %s, with no row security in force.",
                        is_whole_schema(models)
                            ? "every table of the source schema that was trained"
                            : "every modelled column of the source"));
}

PG_FUNCTION_INFO_V1(dpsynth_evaluate);

Datum dpsynth_evaluate(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    char *options = options_argument(fcinfo, 1);
    PreventCommandIfReadOnly("dpsynth_evaluate()");
    ModelSet models = open_model_set(PG_GETARG_OID(0));
    require_sources(&models);
    TableSet set = pair_with_sources(&models, options, false);
    Scores scores = compare_tables(&set, &models, is_whole_schema(&models));
    return_scores(fcinfo, &scores);
    notice_reused_test_rows(&scores);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_estimate_errors);

Datum dpsynth_estimate_errors(PG_FUNCTION_ARGS)
{
    Evaluation evaluation = open_evaluation(PG_GETARG_OID(0));
    if (!may_select_all(evaluation.relation, GetUserId()))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(evaluation.relation));
    require_access_to_real_values(evaluation.relation, evaluation.model);
    Scores scores = estimate_errors(evaluation.model);
    return_scores(fcinfo, &scores);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_report);

Datum dpsynth_report(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    StringInfo page = write_report(PG_GETARG_OID(0), options_argument(fcinfo, 1));
    PG_RETURN_TEXT_P(cstring_to_text_with_len(page->data, page->len));
}
