#include "pg/report/page.h"

#include "pg/report/distributions.h"
#include "pg/report/findings.h"
#include "pg/report/structure.h"
#include "pg/report/summary.h"
#include "pg/report/training.h"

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
        escaped(report->evaluation.model->method), report->is_imported ? "imported" : "trained",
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

void put_page(const Report *report)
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
