#include "pg/train/train_schema.h"

#include "utils/snapmgr.h"

#include "base/blas.h"
#include "base/common.h"
#include "pg/evaluate/record.h"
#include "pg/introspect/graph/ownership.h"
#include "pg/ledger/ledger.h"
#include "pg/store/schema_relations.h"
#include "pg/store/store.h"
#include "pg/train/fit_tables.h"
#include "pg/train/prior_rows.h"
#include "pg/transforms/summary.h"
#include "pg/util/names.h"
#include "pg/util/progress.h"

/* A request that has passed every check. */
typedef struct CheckedSchema {
    const Method *method;
    const SchemaOptions *options;
    Tables tables;
    Charge charge;
} CheckedSchema;

static Charge charge_for(const TrainingRequest *request, const Graph *graph)
{
    Charge charge = {.source = graph->unit->relation,
                     .model_name = request->model_name,
                     .method = request->method,
                     .epsilon = request->epsilon,
                     .delta = request->delta,
                     .max_rows_per_unit = 1};
    for (int i = 0; i < graph->count; i++) {
        const SourceTable *table = graph->tables[i];
        if (table->role == ROLE_OWNED)
            charge.owned_tables = lappend_oid(charge.owned_tables, table->relation);
        else if (table->role == ROLE_UNOWNED)
            charge.other_tables = lappend_oid(charge.other_tables, table->relation);
    }
    return charge;
}

/* A method that needs a target needs it in one table. */
static void check_all_settings(const Method *method, const Graph *graph)
{
    bool has_target = false;
    for (int i = 0; i < graph->count; i++)
        has_target |= graph->tables[i]->options->options->target != NULL;
    for (int i = 0; i < graph->count; i++)
        check_settings(method, &graph->tables[i]->options->options->settings, has_target);
}

static CheckedSchema check_request(const TrainingRequest *request)
{
    CheckedSchema checked = {find_method(request->method), parse_schema_options(request->options)};
    if (!checked.method->is_private || request->epsilon == INFINITY)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a schema needs a private method and a finite epsilon"),
                errhint("Without privacy, train each table with dpsynth_train."));
    guarantee_check((Guarantee){request->epsilon, request->delta});
    blas_load();

    checked.tables = describe_tables(schema_graph(request->source_schema, checked.options));
    check_all_settings(checked.method, checked.tables.graph);
    check_tables_readable(&checked.tables);
    if (request->model_name)
        check_schema_model_name(request->model_name, checked.tables.models[0],
                                checked.options->replace);
    checked.tables.prior =
        find_schema_prior(request, checked.options, checked.tables.graph, checked.tables.models);
    checked.charge = charge_for(request, checked.tables.graph);
    return checked;
}

Tables preview_schema_training(const TrainingRequest *request)
{
    return check_request(request).tables;
}

void check_schema_training(const TrainingRequest *request)
{
    CheckedSchema checked = check_request(request);
    ledger_check(&checked.charge);
}

List *schema_sources(const TrainingRequest *request)
{
    const Graph *graph =
        schema_graph(request->source_schema, parse_schema_options(request->options));
    List *sources = NIL;
    for (int i = 0; i < graph->count; i++)
        sources = lappend_oid(sources, graph->tables[i]->relation);
    return sources;
}

static void evaluate_tables(const Tables *tables, Oid first)
{
    ListCell *relation;
    foreach(relation, model_relations(first)) {
        int position = foreach_current_index(relation);
        if (tables->graph->tables[position]->role == ROLE_PUBLIC)
            continue;
        record_training_metrics(lfirst_oid(relation), tables->graph->tables[position]->relation);
        explain_treatments(tables->models[position]);
    }
}

Oid train_schema(const TrainingRequest *request)
{
    reserve_name(InvalidOid, parse_namespace_name(request->model_name));
    CheckedSchema checked = check_request(request);
    const Tables *tables = &checked.tables;
    explain_ownership(tables->graph);

    /* Public tables come first, since one that is too large is refused before the charge. */
    PushCopiedSnapshot(GetTransactionSnapshot());
    read_public_tables(tables);
    checked.tables.prior = store_prior_rows(tables->prior);
    int64 ledger_id = ledger_charge(&checked.charge);
    start_progress();
    fit_tables(tables, checked.method, (Guarantee){request->epsilon, request->delta});
    free_prior_rows(tables->prior);
    PopActiveSnapshot();
    ledger_confirm(&checked.charge);

    report_progress("storing", STORING_START);
    Oid *sources = ALLOCATE(Oid, tables->graph->count);
    for (int i = 0; i < tables->graph->count; i++) {
        sources[i] = tables->graph->tables[i]->relation;
        if (tables->graph->tables[i]->role != ROLE_UNOWNED)
            tables->models[i]->unit = checked.options->unit;
    }
    Oid first = store_schema_model(request->model_name, tables->models[0], sources, ledger_id,
                                   checked.options->replace);
    report_progress("evaluating", EVALUATING_START);
    evaluate_tables(tables, first);
    return first;
}
