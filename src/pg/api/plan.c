/* dpsynth_plan and dpsynth.columns: how columns would be treated, and how they were. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "base/common.h"
#include "options/options.h"
#include "pg/expr/row.h"
#include "pg/store/cache.h"
#include "pg/train/train.h"
#include "pg/transforms/summary.h"
#include "pg/util/arguments.h"
#include "pg/util/query.h"
#include "privacy/budget.h"

/* Rules of thumb: the real split of the budget adapts to the noisy counts. */
#define DOMAIN_SHARE 0.5
#define THRESHOLD_DEVIATIONS 5.5
#define THRESHOLDS_IN_USEFUL_TABLE 4

/* Roughly how many rows must share a value or a range for it to be released. */
static double rough_threshold(const TrainingRequest *request, const Schema *schema,
                              int rows_per_unit)
{
    if (isinf(request->epsilon))
        return 0;
    double mu = gaussian_budget(request->epsilon, request->delta).mu;
    double noise = rows_per_unit * sqrt(GREATER(schema->feature_count, 1) / DOMAIN_SHARE) / mu;
    return ceil(THRESHOLD_DEVIATIONS * noise) + rows_per_unit;
}

static const char *advice_for(const Column *column, double threshold)
{
    if (column_is_plain(column) && column->bounds.kind == FEATURE_PRIVATE_LABELS && threshold > 0)
        return psprintf(
            "Values in fewer than about %.0f rows become placeholders. If the values are "
            "no secret, set \"categories\"; for free text, \"skip\" saves budget.",
            threshold);
    /* The range of a type reaches at least this far, unless it has only a few digits. */
    bool is_unbounded = column->bounds.min < -PG_INT16_MAX || column->bounds.max >= PG_INT16_MAX;
    if (column_is_plain(column) && column->bounds.kind == FEATURE_NUMBER && is_unbounded &&
        threshold > 0)
        return "Its range may overshoot the real extremes; \"min\" and \"max\" prevent that.";
    if (column->advice)
        return column->advice;
    if (column->assumed_public)
        return "Its values are released as they are, outside the guarantee.";
    return NULL;
}

/* A row count that costs nothing: the user's own, or one that an earlier training paid for. */
static double known_rows(Oid source, const Options *options, const char **origin)
{
    *origin = "as stated";
    if (options->expected_rows > 0)
        return options->expected_rows;
    QueryResult paid = run_query("SELECT row_count, model FROM dpsynth.models "
                                 "WHERE private AND source OPERATOR(pg_catalog.=) $1 "
                                 "ORDER BY epsilon DESC, created_at DESC LIMIT 1",
                                 ARGUMENTS(oid_argument(source)));
    if (paid.count == 0)
        return NAN;
    *origin = psprintf("as model %s counted", result_text(&paid, 0, 1));
    return (double)DatumGetInt64(result_value(&paid, 0, 0, NULL));
}

static const char *advice_on_size(Oid source, const Options *options, double threshold)
{
    const char *origin;
    double rows = known_rows(source, options, &origin),
           needed = THRESHOLDS_IN_USEFUL_TABLE * threshold;
    if (threshold == 0)
        return "This method gives no privacy.";
    if (isnan(rows))
        return psprintf(
            "This epsilon needs about %.0f rows or more. Give \"expected_rows\" to have "
            "that checked.",
            needed);
    if (rows < needed)
        return psprintf("With %.0f rows, %s, the table is too small for this epsilon, which needs "
                        "about %.0f. Raise epsilon, or skip columns.",
                        rows, origin, needed);
    return psprintf("%.0f rows, %s, are enough for this epsilon, which needs about %.0f.", rows,
                    origin, needed);
}

static const char *summarise(const Schema *schema, const Options *options)
{
    int learnt = 0;
    for (int i = 0; i < schema->column_count; i++)
        learnt += column_is_modelled(&schema->columns[i]);
    const char *unit = "each row";
    if (options->unit) {
        bool is_capped =
            schema->columns[find_column(schema, options->unit)].transform != TRANSFORM_LINKED;
        unit = psprintf("each %s, with %s its rows,", quote_identifier(options->unit),
                        is_capped ? psprintf("at most %d of", options->max_rows_per_unit) : "all");
    }
    return psprintf("%d of %d columns are modelled; %s is protected", learnt, schema->column_count,
                    unit);
}

/* Adds a row to the result of InitMaterializedSRF. Each text is read as its column's type. */
static void return_texts(FunctionCallInfo fcinfo, const char *const *texts)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    tuplestore_puttuple(
        result->setResult,
        BuildTupleFromCStrings(TupleDescGetAttInMetadata(result->setDesc), (char **)texts));
}

PG_FUNCTION_INFO_V1(dpsynth_plan);

Datum dpsynth_plan(PG_FUNCTION_ARGS)
{
    static const char *const NAMES[] = {"source", "epsilon", "delta", "method", "options"};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        require_argument(fcinfo, i, NAMES[i]);
    TrainingRequest request = {NULL,
                               PG_GETARG_OID(0),
                               PG_GETARG_FLOAT8(1),
                               PG_GETARG_FLOAT8(2),
                               text_to_cstring(PG_GETARG_TEXT_PP(3)),
                               JsonbToCString(NULL, &PG_GETARG_JSONB_P(4)->root, 0)};
    const Prior *prior;
    const Schema *schema = preview_training(&request, &prior);
    const Options *options = parse_options(request.options);
    double threshold = rough_threshold(&request, schema, options->max_rows_per_unit);

    InitMaterializedSRF(fcinfo, 0);
    for (const Column *column = schema->columns; column < schema->columns + schema->column_count;
         column++)
        return_texts(fcinfo,
                     (const char *[]){column->name, column->type_name, transform_of(column)->name,
                                      column->reason, advice_for(column, threshold)});
    for (int i = 0; i < schema->omitted_count; i++)
        return_texts(fcinfo,
                     (const char *[]){NULL, NULL, "left out", schema->omitted[i], OMISSION_HINT});
    if (prior)
        return_texts(fcinfo,
                     (const char *[]){NULL, NULL, "prior", describe_prior(prior, &request), NULL});
    return_texts(fcinfo, (const char *[]){NULL, NULL, request.method, summarise(schema, options),
                                          advice_on_size(request.source, options, threshold)});
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_model_columns);

Datum dpsynth_model_columns(PG_FUNCTION_ARGS)
{
    const Model *model = parse_model(PG_GETARG_BYTEA_PP(0));
    const ColumnSummary *summaries = summarise_columns(model);
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < model->schema.column_count; i++) {
        const Column *column = &model->schema.columns[i];
        const ColumnSummary *summary = &summaries[i];
        bool is_category = summary->categories != NONE;
        return_texts(fcinfo, (const char *[]){
                                 psprintf("%d", i + 1),
                                 column->name,
                                 column->type_name,
                                 summary->treatment,
                                 summary->reason,
                                 is_category ? psprintf("%d", summary->categories) : NULL,
                                 is_category ? psprintf("%.4f", summary->rare_share) : NULL,
                                 column->assumed_public ? "true" : "false",
                             });
    }
    PG_RETURN_VOID();
}
