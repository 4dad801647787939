#include "pg/train/train.h"

#include <math.h>

#include "catalog/namespace.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/blas.h"
#include "base/common.h"
#include "base/parallel.h"
#include "methods/method.h"
#include "pg/evaluate/record.h"
#include "pg/generate/rows.h"
#include "pg/introspect/describe.h"
#include "pg/introspect/probe.h"
#include "pg/introspect/public_values.h"
#include "pg/ledger/ledger.h"
#include "pg/store/store.h"
#include "pg/train/children.h"
#include "pg/train/fit_tables.h"
#include "pg/train/prior_rows.h"
#include "pg/train/recipe.h"
#include "pg/train/source.h"
#include "pg/train/structure.h"
#include "pg/train/train_schema.h"
#include "pg/transforms/summary.h"
#include "pg/util/names.h"
#include "pg/util/progress.h"
#include "pg/util/settings.h"

/* A request that has passed every check. */
typedef struct CheckedRequest {
    const Method *method;
    const Options *options;
    Schema *schema;
    Tables units; /* has a graph if the table is learnt under a hidden table of its units */
    Guarantee guarantee;
    Prior *prior; /* or NULL */
    Charge charge;
} CheckedRequest;

static void check_method_suits_epsilon(const Method *method, double epsilon)
{
    if (method->is_private && epsilon == INFINITY)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("method \"%s\" is private, so epsilon must be finite", method->name),
                errhint("Give a finite epsilon, or choose a non-private method."));
    if (!method->is_private && epsilon != INFINITY)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("method \"%s\" gives no privacy", method->name),
                errhint("Pass epsilon => 'Infinity' to accept that, or choose a private method."));
}

/* Otherwise the rows are learnt one by one, and a unit's beyond the cap are left out. */
static bool learns_units(const Method *method, const Options *options)
{
    return options->unit && !options->caps_rows && method->is_private &&
           !column_options(options, options->unit)->parent;
}

static CheckedRequest check_request(const TrainingRequest *request)
{
    const Method *method = find_method(request->method);
    check_method_suits_epsilon(method, request->epsilon);
    Options *options = parse_options(request->options);
    check_settings(method, &options->settings, options->target != NULL);
    /* With no privacy, there is nobody to protect. */
    options->unit_is_stated |= !method->is_private;
    Guarantee guarantee = {request->epsilon, request->delta};
    guarantee_check(guarantee);
    blas_load();

    lock_source(request->source);
    Schema *schema = describe_source(request->source, options);
    check_stated_findings(schema, request->source, options);
    check_source_readable(schema, request->source, options->unit);
    Tables units = {0};
    if (learns_units(method, options)) {
        units = describe_tables(unit_column_graph(request->source, options));
        check_tables_readable(&units);
        schema = &units.models[1]->schema;
    }
    if (request->model_name)
        check_model_name(request->model_name, schema, options->replace);
    return (CheckedRequest){
        .method = method,
        .options = options,
        .schema = schema,
        .units = units,
        .guarantee = guarantee,
        .prior = find_table_prior(request, options, schema),
        .charge = {.source = request->source,
                   .model_name = request->model_name,
                   .method = method->name,
                   .epsilon = request->epsilon,
                   .delta = request->delta,
                   .unit = options->unit,
                   .max_rows_per_unit = units.graph ? 0 : options->max_rows_per_unit},
    };
}

Schema *preview_training(const TrainingRequest *request, const Prior **prior)
{
    CheckedRequest checked = check_request(request);
    *prior = checked.prior;
    return checked.schema;
}

void check_training(const TrainingRequest *request)
{
    if (OidIsValid(request->source_schema)) {
        check_schema_training(request);
        return;
    }
    CheckedRequest checked = check_request(request);
    ledger_check(&checked.charge);
}

List *training_sources(const TrainingRequest *request)
{
    return OidIsValid(request->source_schema) ? schema_sources(request)
                                              : list_make1_oid(request->source);
}

static void reserve_model_name(const char *name, const CheckedRequest *checked)
{
    RangeVar *parsed = parse_relation_name(name);
    reserve_name(RangeVarGetCreationNamespace(parsed), parsed->relname);
    check_model_name(name, checked->schema, checked->options->replace);
}

static void scan_for_probe(Curator *curator, const Schema *schema, const void *context)
{
    const CheckedRequest *checked = context;
    read_source(curator, schema, checked->charge.source, checked->options->unit);
}

/* The schema, with its public values, and with what first scans find in and between columns. */
static Schema *complete_schema(const CheckedRequest *checked, Oid source, Budget *budget)
{
    Probing probing = {budget, 1, source, scan_for_probe, checked};
    const Options *options = probe_source(probing, checked->schema, checked->options);
    Schema *schema =
        options == checked->options ? checked->schema : describe_source(source, options);
    read_public_values(schema, source);
    find_structure(probing, schema, options);
    return schema;
}

/* All that touches real rows. Neither the noise key nor a thread outlives it, even on error. */
static Model *learn_model(const CheckedRequest *checked, Oid source)
{
    uint64 seed;
    strong_random(&seed, sizeof seed);
    Model *volatile model;
    Budget *budget = budget_open(checked->guarantee);
    PG_TRY();
    {
        Schema *schema = complete_schema(checked, source, budget);
        Curator *curator =
            curator_open(budget, 1, checked->options->max_rows_per_unit, schema->feature_count);
        read_source(curator, schema, source, checked->options->unit);
        if (checked->prior)
            read_prior(curator, schema, source, checked->prior);
        parallel_set_threads(count_threads());
        blas_load();
        model = synthesize(checked->method, curator, schema, &checked->options->settings, seed);
        curator_close(curator);
        inherit_guarantee(model, checked->prior);
    }
    PG_FINALLY();
    {
        parallel_set_threads(1);
        budget_close(budget);
    }
    PG_END_TRY();
    return model;
}

static Model *learn_units(const CheckedRequest *checked)
{
    PushCopiedSnapshot(GetTransactionSnapshot());
    fit_tables(&checked->units, checked->method, checked->guarantee);
    PopActiveSnapshot();
    return checked->units.models[1];
}

static Oid train_table(const TrainingRequest *request)
{
    CheckedRequest checked = check_request(request);
    reserve_model_name(request->model_name, &checked);
    checked.units.prior = checked.prior = store_prior_rows(checked.prior);
    int64 ledger_id = ledger_charge(&checked.charge);

    start_progress();
    Model *model =
        checked.units.graph ? learn_units(&checked) : learn_model(&checked, request->source);
    free_prior_rows(checked.prior);
    ledger_confirm(&checked.charge);

    report_progress("storing", STORING_START);
    model->unit = checked.options->unit;
    fit_row_count(model);
    Oid relation = store_model(request->model_name, model, request->source, ledger_id,
                               checked.options->replace);

    report_progress("evaluating", EVALUATING_START);
    record_training_metrics(relation, request->source);
    explain_treatments(model);
    return relation;
}

Oid train_model(const TrainingRequest *request)
{
    /* After an error, aborting the (sub)transaction frees it. */
    MemoryContext memory =
        AllocSetContextCreate(CurTransactionContext, "dpsynth training", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Oid relation =
        OidIsValid(request->source_schema) ? train_schema(request) : train_table(request);
    record_recipe(relation, request->options, training_sources(request));
    update_children(relation);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
    return relation;
}
