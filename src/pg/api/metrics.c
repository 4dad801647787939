/* dpsynth_compare, dpsynth_evaluate and dpsynth_report. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "pg/evaluate/comparison.h"
#include "pg/evaluate/record.h"
#include "pg/report/page.h"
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

static List *columns_of_either(Oid original, Oid synthetic)
{
    List *names = relation_columns(original);
    bool share_a_column = false;
    ListCell *cell;
    foreach(cell, relation_columns(synthetic)) {
        if (OidIsValid(named_column_type(original, lfirst(cell))))
            share_a_column = true;
        else
            names = lappend(names, lfirst(cell));
    }
    if (!share_a_column)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("\"%s\" and \"%s\" have no column in common", get_rel_name(original),
                       get_rel_name(synthetic)),
                errhint("Columns are matched by name; a view can rename them."));
    return names;
}

PG_FUNCTION_INFO_V1(dpsynth_compare);

/* Also dpsynth_compare_verbose. */
Datum dpsynth_compare(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "original");
    require_argument(fcinfo, 1, "synthetic");
    ComparisonRequest request = {.options = options_argument(fcinfo, 2),
                                 .relations = {PG_GETARG_OID(0), PG_GETARG_OID(1)}};
    request.columns = request.synthetic_columns =
        columns_of_either(request.relations[REAL], request.relations[SYNTHETIC]);
    ComparisonPlan plan = plan_comparison(request);
    Scores scores = run_comparison(&plan).scores;
    return_scores(fcinfo, &scores);
    if (((ReturnSetInfo *)fcinfo->resultinfo)->setDesc->natts <= REASON_ATTRIBUTE)
        notice_reasons(&scores);
    notice_reused_test_rows(&scores);
    return (Datum)0;
}

static void require_source(const Evaluation *evaluation)
{
    if (!OidIsValid(evaluation->source))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("model \"%s\" has no source to be compared with",
                       get_rel_name(evaluation->relation)),
                errdetail("It was imported, or its source was dropped."),
                errhint("dpsynth_compare compares it with any relation."));
    if (!may_see_exact_metrics(evaluation))
        ereport(
            ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to evaluate model \"%s\"",
                   get_rel_name(evaluation->relation)),
            errdetail("Exact metrics reveal real values."),
            errhint("It takes SELECT on every modelled column of the source, with no row security "
                    "in force."));
}

PG_FUNCTION_INFO_V1(dpsynth_evaluate);

Datum dpsynth_evaluate(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    char *options = options_argument(fcinfo, 1);
    PreventCommandIfReadOnly("dpsynth_evaluate()");
    Evaluation evaluation = open_evaluation(PG_GETARG_OID(0));
    require_source(&evaluation);
    ComparisonPlan plan = plan_comparison(evaluation_request(&evaluation, options));
    Scores scores = run_comparison(&plan).scores;
    store_scores(&evaluation, &scores, plan.holdout);
    return_scores(fcinfo, &scores);
    notice_reused_test_rows(&scores);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_report);

Datum dpsynth_report(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    Report report = gather_report(PG_GETARG_OID(0), options_argument(fcinfo, 1));
    put_page(&report);
    PG_RETURN_TEXT_P(cstring_to_text_with_len(report.page->data, report.page->len));
}
