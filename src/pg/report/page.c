#include "pg/report/page.h"

#include "utils/memutils.h"

#include "metrics/estimates.h"
#include "pg/report/diagram.h"
#include "pg/report/distributions.h"
#include "pg/report/repeats.h"
#include "pg/report/risk.h"
#include "pg/report/rules.h"
#include "pg/report/signoff.h"
#include "pg/report/structure.h"
#include "pg/report/summary.h"
#include "pg/report/training.h"
#include "pg/report/worst.h"

typedef struct ReportObserver {
    Observer observer;
    Report *report;
    TableReport *table;
    MemoryContext memory;
} ReportObserver;

static void observe_query(Observer *observer, const ComparedQuery *query,
                          const Comparison *comparison)
{
    ReportObserver *self = (ReportObserver *)observer;
    note_worst_answers(self->report, query, &comparison->answers, self->memory);
    if (!comparison->profiles)
        return;
    put_distributions(self->table, comparison);
    put_heat_maps(self->table, comparison);
    put_projection(self->table, comparison);
}

/* Without options, the figures on utility are those of the last evaluation. */
static void compare_with_sources(Report *report, const char *options)
{
    TableSet set = pair_with_sources(&report->models, options, true);
    for (int index = 0; index < set.count; index++) {
        TableReport *table = &report->tables[index];
        ComparisonSettings *settings = &set.tables[index].plan.settings;
        table->plan = &set.tables[index].plan;
        if (set.tables[index].is_public)
            continue;
        /* The charts and the verdict need them. */
        settings->wants_columns = settings->wants_questions = true;
        if (table_score(table, "test_rows_in_training", NULL) && strcmp(options, "{}") == 0)
            settings->wants_utility = false;
        ReportObserver observer = {{observe_query}, report, table, CurrentMemoryContext};
        table->result = compare_table(&set, index, &observer.observer);
        merge_summaries(&report->summary, &table->result.summary);
        put_risk(table);
        put_utility(table);
    }
}

/* The source is not touched: the real table is left empty. */
static void describe_synthetic_rows(TableReport *table)
{
    ComparisonRequest named = evaluation_request(table->evaluation, NULL);
    Oid relation = table->evaluation->relation;
    ComparisonRequest request = {{relation, relation}, .wants_labels = true};
    ListCell *cell;
    foreach(cell, named.columns)
        request.columns = lappend(request.columns, (char *)synthetic_name(&named, lfirst(cell)));
    ComparedTable compared = {table->name, .plan = plan_comparison(request)};
    const ComparisonSettings *settings = &compared.plan.settings;

    table->estimates = estimate_errors(table->evaluation->model);

    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth report", ALLOCSET_DEFAULT_SIZES);
    MemoryContext lasting = MemoryContextSwitchTo(memory);
    RowSource *source =
        query_source(query_sql(own_query(&compared), SYNTHETIC), compared.plan.readings);
    source->limit = settings->sample_rows;
    Comparison comparison = {
        {{settings->variables, settings->columns},
         draw_sample(source, settings->variables, settings->columns, settings->sample_rows, NULL)}};
    comparison.profiles = profile_tables(comparison.tables);
    table->plan = &compared.plan;
    put_distributions(table, &comparison);
    put_estimated_pairs(table);
    put_heat_maps(table, &comparison);
    table->plan = NULL;
    MemoryContextSwitchTo(lasting);
    MemoryContextDelete(memory);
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
        text = report->tables[report->models.named].has_synthetic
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
    if (report->has_real && !report->is_schema)
        put(page, "%s synthetic rows for the %s of <b>%s</b>",
            as_count(figure(report->tables, "synthetic_rows", NULL)),
            as_count(figure(report->tables, "original_rows", NULL)), escaped(report->source_name));
    else if (report->source_name)
        put(page, "A model of %s<b>%s</b>", report->is_schema ? "the schema " : "",
            escaped(report->source_name));
    else
        put(page, "A model without its source");
    put(page, " &middot; method <b>%s</b> &middot; %s %s</p>\n", escaped(report->model->method),
        report->is_imported ? "imported" : "trained", report->trained_at);
}

/* The charts of a wide table push what matters most far down the page. */
static void put_shortcuts(const Report *report)
{
    StringInfo page = report->page;
    put(page, "<nav><a href=\"#sign-off\">Sign-off</a> ");
    if (report->findings)
        put(page, "<a href=\"#answers\">Worst answers</a> ");
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++)
        if (table->page->len > 0 && report->is_schema)
            put(page, "<a href=\"#columns-%d\">%s</a> ", table->evaluation->model->position,
                escaped(table->name));
        else if (table->page->len > 0)
            put(page,
                "<a href=\"#columns\">Columns</a> %s<a href=\"#treatments\">Treatment of "
                "columns</a> ",
                report->has_real ? "<a href=\"#risk\">Disclosure risk</a> " : "");
    put(page, "<a href=\"#budget\">Privacy budget</a></nav>\n");
}

static void put_page(const Report *report)
{
    StringInfo page = report->page;
    open_page(page, report->name);
    put_banner(report);
    put(page, "<main>");
    put_heading(report);
    put_shortcuts(report);
    put_summary(report);
    if (report->is_schema)
        put_diagram(report);
    put_sign_off(report);
    put_worst_answers(report);
    put_rules(report);
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++)
        appendBinaryStringInfo(page, table->page->data, table->page->len);
    put_budget(report);
    put(page,
        "<section><small>Made by dpsynth at %s. The coloured verdicts are rules of thumb.</small>"
        "</section></main>",
        report->made_at);
    close_page(page);
}

StringInfo write_report(Oid relation, const char *options)
{
    Report report = open_report(relation);
    if (report.has_real)
        compare_with_sources(&report, options);
    for (TableReport *table = report.tables; table < report.tables + report.models.count; table++) {
        if (!table->has_synthetic || table->evaluation->is_public)
            continue;
        if (!report.has_real)
            describe_synthetic_rows(table);
        put_treatments(table);
        put_omissions(table);
    }
    report.repeats = find_repeats(&report);
    put_page(&report);
    return report.page;
}
