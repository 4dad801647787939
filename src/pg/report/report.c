#include "pg/report/report.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/evaluate/comparison.h"

#define MINUTE_IN_UTC(moment) "to_char(" moment " AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI \"UTC\"')"

double figure(const Report *report, const char *metric, const char *column)
{
    const Score *score = find_score(&report->comparison.scores, metric, column);
    return score ? score->value : NAN;
}

/* The catalog's views decide what the caller sees. $1 is the model. */
static QueryResult read_as_caller(const char *sql, Oid relation)
{
    SavedRole saved = become_role(GetUserId());
    QueryResult result = run_query(sql, ARGUMENTS(oid_argument(relation)));
    restore_role(saved);
    return result;
}

static void read_catalog(Report *report)
{
    Oid relation = report->evaluation.relation;
    QueryResult model = read_as_caller(
        "SELECT m.source::text, " MINUTE_IN_UTC("created_at") ", " MINUTE_IN_UTC(
            "now()") ", "
                     "m.private, imported, weights IS NOT NULL, b.epsilon_spent, b.epsilon_cap "
                     "FROM dpsynth.models m LEFT JOIN dpsynth.ledger l ON l.id = m.ledger_id "
                     "LEFT JOIN dpsynth.budgets b ON b.source = l.source WHERE m.model = $1",
        relation);
    if (model.count == 0)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, report->name);
    report->source_name = result_text(&model, 0, 0);
    report->trained_at = result_text(&model, 0, 1);
    report->made_at = result_text(&model, 0, 2);
    report->is_private = DatumGetBool(result_value(&model, 0, 3, NULL));
    report->is_imported = DatumGetBool(result_value(&model, 0, 4, NULL));
    report->has_synthetic = DatumGetBool(result_value(&model, 0, 5, NULL));
    report->has_real = report->has_synthetic && may_see_exact_metrics(&report->evaluation);
    report->has_budget = result_text(&model, 0, 6) != NULL;
    report->epsilon_spent = DatumGetFloat8(result_value(&model, 0, 6, NULL));
    report->epsilon_cap = DatumGetFloat8(result_value(&model, 0, 7, NULL));

    /* The unit is part of the guarantee, so it is shown even to those who cannot see the ledger. */
    QueryResult charge = catalog_read("SELECT unit FROM dpsynth.ledger_store WHERE id = $1",
                                      ARGUMENTS(bigint_argument(report->evaluation.ledger_id)));
    report->unit = charge.count > 0 ? result_text(&charge, 0, 0) : NULL;
    report->treatments =
        read_as_caller("SELECT column_name, type, treatment, concat_ws('; ', nullif(reason, ''), "
                       "CASE WHEN categories > 0 THEN 'categories: ' || categories END, "
                       "CASE WHEN assumed_public THEN 'its values were declared public' END) "
                       "FROM dpsynth.columns WHERE model = $1 ORDER BY ordinal",
                       relation);
}

/* Those that need options, which dpsynth_evaluate may have been given. */
static Scores recorded_scores(Oid relation)
{
    QueryResult rows = read_as_caller("SELECT metric, column_name, value, reason, other_column "
                                      "FROM dpsynth.metrics WHERE model = $1 "
                                      "AND metric ~ '^(cap|accuracy_|f1_|roc_auc_|test_rows_)'",
                                      relation);
    Scores scores = {0};
    for (uint64 row = 0; row < rows.count; row++)
        add_score(&scores, (Score){result_text(&rows, row, 0), result_text(&rows, row, 1),
                                   result_text(&rows, row, 4),
                                   DatumGetFloat8(result_value(&rows, row, 2, NULL)),
                                   result_text(&rows, row, 3)});
    return scores;
}

static void compare_with_source(Report *report, ComparisonRequest request)
{
    Scores recorded = recorded_scores(report->evaluation.relation);
    const Score *recorded_utility = find_score(&recorded, "test_rows_in_training", NULL);
    if (recorded_utility)
        request.default_target = recorded_utility->column;
    report->plan = plan_comparison(request);
    /* The charts need them. */
    report->plan.settings.wants_columns = true;
    if (recorded_utility && strcmp(request.options, "{}") == 0)
        report->plan.settings.wants_utility = false;
    report->comparison = run_comparison(&report->plan);
    /* A fresh figure comes first, so it is the one that is found. */
    for (int i = 0; i < recorded.count; i++)
        add_score(&report->comparison.scores, recorded.items[i]);
}

/* The source is not touched: the real table is left empty. */
static void profile_synthetic_rows(Report *report, ComparisonRequest request)
{
    request.relations[REAL] = request.relations[SYNTHETIC];
    request.columns = request.synthetic_columns;
    request.options = request.default_target = NULL;
    report->plan = plan_comparison(request);
    const ComparisonSettings *settings = &report->plan.settings;
    RowSource *source = relation_source(report->evaluation.relation, report->plan.names[SYNTHETIC],
                                        report->plan.readings);
    source->limit = settings->sample_rows;
    Table *tables = report->comparison.tables;
    tables[REAL] = (Table){settings->variables, settings->columns};
    tables[SYNTHETIC] =
        draw_sample(source, settings->variables, settings->columns, settings->sample_rows, NULL);
    report->comparison.profiles = profile_tables(tables);
}

Report gather_report(Oid relation, const char *options)
{
    Report report = {makeStringInfo(), open_evaluation(relation), get_rel_name(relation)};
    read_catalog(&report);
    ComparisonRequest request = evaluation_request(&report.evaluation, options);
    request.wants_labels = true;
    if (report.has_real)
        compare_with_source(&report, request);
    else if (report.has_synthetic)
        profile_synthetic_rows(&report, request);
    return report;
}

double column_likeness(const Report *report, Variable variable)
{
    return 1 - figure(report, variable.is_number ? "ks" : "tvd", variable.name);
}

const char *likeness_class(double likeness)
{
    return likeness >= CLOSE_LIKENESS ? "good" : likeness >= FAIR_LIKENESS ? "fair" : "bad";
}
