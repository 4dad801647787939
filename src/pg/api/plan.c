/* dpsynth_plan and dpsynth_plan_schema: how tables and columns would be treated. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"

#include "base/common.h"
#include "options/options.h"
#include "pg/api/request.h"
#include "pg/expr/row.h"
#include "pg/introspect/graph/ownership.h"
#include "pg/train/train.h"
#include "pg/train/train_schema.h"
#include "pg/transforms/transform.h"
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

/* The plan of one table has no column for the table's name. */
static void return_row(FunctionCallInfo fcinfo, const char *table, const Column *column,
                       const char *treatment, const char *reason, const char *advice)
{
    const char *texts[] = {
        table, column ? column->name : NULL, column ? column->type_name : NULL, treatment, reason,
        advice};
    Datum values[COUNT_OF(texts)];
    bool nulls[COUNT_OF(texts)];
    for (int i = 0; i < COUNT_OF(texts); i++) {
        nulls[i] = !texts[i];
        values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : 0;
    }
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    int first = COUNT_OF(texts) - result->setDesc->natts;
    tuplestore_putvalues(result->setResult, result->setDesc, values + first, nulls + first);
}

static void return_columns(FunctionCallInfo fcinfo, const char *table, const Schema *schema,
                           double threshold)
{
    for (const Column *column = schema->columns; column < schema->columns + schema->column_count;
         column++)
        return_row(fcinfo, table, column, transform_of(column)->name, column->reason,
                   advice_for(column, threshold));
    for (int i = 0; i < schema->omitted_count; i++)
        return_row(fcinfo, table, NULL, "left out", schema->omitted[i], OMISSION_HINT);
}

PG_FUNCTION_INFO_V1(dpsynth_plan);
Datum dpsynth_plan(PG_FUNCTION_ARGS)
{
    TrainingRequest request = table_request(fcinfo, false);
    const Prior *prior;
    const Schema *schema = preview_training(&request, &prior);
    const Options *options = parse_options(request.options);
    double threshold = rough_threshold(&request, schema, options->max_rows_per_unit);

    InitMaterializedSRF(fcinfo, 0);
    return_columns(fcinfo, NULL, schema, threshold);
    if (prior)
        return_row(fcinfo, NULL, NULL, "prior", describe_prior(prior, &request), NULL);
    return_row(fcinfo, NULL, NULL, request.method, summarise(schema, options),
               advice_on_size(request.source, options, threshold));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_plan_schema);
Datum dpsynth_plan_schema(PG_FUNCTION_ARGS)
{
    TrainingRequest request = schema_request(fcinfo, false);
    Tables tables = preview_schema_training(&request);
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < tables.graph->count; i++) {
        const SourceTable *table = tables.graph->tables[i];
        Ownership owned = ownership_of(table);
        return_row(fcinfo, table->name, NULL, owned.treatment, owned.reason, owned.advice);
        if (table->role != ROLE_PUBLIC)
            return_columns(fcinfo, table->name, &tables.models[i]->schema, 0);
    }
    if (tables.prior)
        return_row(fcinfo, NULL, NULL, "prior", describe_prior(tables.prior, &request), NULL);
    PG_RETURN_VOID();
}
