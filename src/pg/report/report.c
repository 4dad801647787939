/* dpsynth_report: gathers what the caller may see, and lays out the page. */
#include "pg/report/report.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "metrics/fidelity.h"
#include "pg/util/arguments.h"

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
    Oid relation = report->subject.relation;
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
    report->has_real = report->has_synthetic && may_see_exact_metrics(&report->subject);
    report->has_budget = result_text(&model, 0, 6) != NULL;
    report->epsilon_spent = DatumGetFloat8(result_value(&model, 0, 6, NULL));
    report->epsilon_cap = DatumGetFloat8(result_value(&model, 0, 7, NULL));

    /* The unit is part of the guarantee, so it is shown even to those who cannot see the ledger. */
    QueryResult charge = catalog_read("SELECT unit FROM dpsynth.ledger_store WHERE id = $1",
                                      ARGUMENTS(bigint_argument(report->subject.ledger_id)));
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
    Scores recorded = recorded_scores(report->subject.relation);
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
    RowSource *source = relation_source(report->subject.relation, report->plan.names[SYNTHETIC],
                                        report->plan.readings, settings->sample_rows);
    Table *tables = report->comparison.tables;
    tables[REAL] = (Table){settings->variables, settings->columns};
    tables[SYNTHETIC] =
        draw_sample(source, settings->variables, settings->columns, settings->sample_rows, NULL);
    report->comparison.profiles = profile_tables(tables);
}

static void put_banner(const Report *report)
{
    const char *css_class = "good";
    const char *text = "<b>This page holds no real statistics.</b> It is made from the private "
                       "model alone, and is as safe to share as its rows.";
    if (report->has_real) {
        css_class = "fair";
        text = "<b>This page holds real statistics</b>, which the privacy guarantee does not "
               "cover. Share it only with people who may read the source.";
    } else if (!report->is_private) {
        css_class = "bad";
        text = report->has_synthetic
                   ? "<b>This page holds real statistics</b>, since the model is not private. Keep "
                     "it as secret as the source."
                   : "<b>This model is not private</b>, so nothing that it learnt is shown.";
    }
    put(report->page, "<div class=\"banner %s\">%s</div>\n", css_class, text);
}

static void put_heading(const Report *report)
{
    StringInfo page = report->page;
    put(page, "<p class=\"kicker\">Synthetic data report</p><h1>%s</h1><p class=\"soft\">",
        escaped(report->name));
    if (report->has_real)
        put(page, "%s synthetic rows for the %s of <b>%s</b>",
            as_count(figure(report, "synthetic_rows", NULL)),
            as_count(figure(report, "original_rows", NULL)), escaped(report->source_name));
    else if (report->source_name)
        put(page, "A model of <b>%s</b>", escaped(report->source_name));
    else
        put(page, "A model without its source");
    put(page, " &middot; method <b>%s</b> &middot; %s %s</p>\n",
        escaped(report->subject.model->method), report->is_imported ? "imported" : "trained",
        report->trained_at);
}

/* The charts of a wide table push what matters most far down the page. */
static void put_shortcuts(const Report *report)
{
    put(report->page, "<nav><a href=\"#columns\">Columns</a> ");
    if (report->has_real)
        put(report->page, "<a href=\"#risk\">Disclosure risk</a> ");
    put(report->page, "<a href=\"#budget\">Privacy budget</a> "
                      "<a href=\"#treatments\">Treatment of columns</a></nav>\n");
}

static void put_footer(const Report *report)
{
    const Table *tables = report->comparison.tables;
    put(report->page, "<section><small>Made by dpsynth at %s.", report->made_at);
    if (report->has_real)
        put(report->page,
            " Charts and resemblance use %s real and %s synthetic rows, drawn at random where a "
            "table has more.",
            as_count(tables[REAL].rows), as_count(tables[SYNTHETIC].rows));
    else if (report->has_synthetic)
        put(report->page, " Charts use %s synthetic rows.", as_count(tables[SYNTHETIC].rows));
    put(report->page, " The coloured verdicts are rules of thumb.</small></section>");
}

static void put_page(const Report *report)
{
    open_page(report->page, report->name);
    put_banner(report);
    put(report->page, "<main>");
    put_heading(report);
    if (report->has_synthetic)
        put_shortcuts(report);
    put_summary(report);
    if (report->has_synthetic) {
        put_distributions(report);
        put_heat_maps(report);
    }
    if (report->has_real) {
        put_projection(report);
        put_risk(report);
        put_utility(report);
    }
    put_budget(report);
    if (report->has_synthetic)
        put_treatments(report);
    put_omissions(report);
    put_footer(report);
    put(report->page, "</main>");
    close_page(report->page);
}

PG_FUNCTION_INFO_V1(dpsynth_report);

Datum dpsynth_report(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "model");
    char *options = options_argument(fcinfo, 1);
    Report report = {makeStringInfo(), open_subject(PG_GETARG_OID(0)),
                     get_rel_name(PG_GETARG_OID(0))};
    read_catalog(&report);
    ComparisonRequest request = subject_request(&report.subject, options);
    request.wants_labels = true;
    if (report.has_real)
        compare_with_source(&report, request);
    else if (report.has_synthetic)
        profile_synthetic_rows(&report, request);
    put_page(&report);
    PG_RETURN_TEXT_P(cstring_to_text_with_len(report.page->data, report.page->len));
}
