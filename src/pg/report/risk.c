#include "pg/report/risk.h"

#include "pg/report/charts.h"

typedef struct RiskMeasure {
    const char *metric, *title, *explanation, *baseline;
    bool is_share;
} RiskMeasure;

static const RiskMeasure RISK_MEASURES[] = {
    {"identifiability", "Identifiability",
     "The share of real rows that are closer to a synthetic row than to any other real row. A copy "
     "of the table scores 100%. Well above the baseline is a warning.",
     "other real rows", true},
    {"exact_match_rate", "Exact matches",
     "The share of synthetic rows that equal a real row in every modelled column. Common "
     "combinations match by chance. Well above the baseline is a warning.",
     "other real rows", true},
    {"dcr", "Distance to the closest record",
     "How far the median synthetic row is from its nearest real row. Well below the baseline is a "
     "warning.",
     "other real rows", false},
    {"dcr_p05", "Distance of the closest 5%",
     "The same distance for the synthetic rows that come nearest. Well below the baseline is a "
     "warning.",
     "other real rows", false},
    {"cap", "Correct attribution",
     "The chance that someone who knows a person&rsquo;s key columns guesses this column by "
     "looking them up. What lies above the baseline comes from patterns in the table, which need "
     "not be about any one person.",
     "without the keys", true},
};

static void put_measure_row(StringInfo page, const char *label, double value, double full_scale,
                            bool is_share, const char *css_class)
{
    put(page, "<tr><td>%s</td>", label);
    put_bar_cell(page, value / full_scale, css_class);
    put(page, "<td class=\"number\" style=\"width:70px\">%s</td></tr>",
        is_share ? as_percent(value) : as_compact(value));
}

static void put_measure(const TableReport *table, const RiskMeasure *measure)
{
    StringInfo page = table->page;
    const Score *score = table_score(table, measure->metric, NULL);
    if (!score)
        return;
    double baseline = figure(table, psprintf("%s_baseline", measure->metric), NULL);
    double original = figure(table, psprintf("%s_original", measure->metric), NULL);
    double full_scale = measure->is_share ? 1 : fmax(score->value, baseline);
    put(page, "<div class=\"card\"><h3>%s<small>%s</small></h3><table>", measure->title,
        score->column ? escaped(score->column) : "");
    put_measure_row(page, "Synthetic rows", score->value, full_scale, measure->is_share,
                    "synthetic");
    put_measure_row(page, psprintf("Baseline: %s", measure->baseline), baseline, full_scale,
                    measure->is_share, "reference");
    if (!isnan(original))
        put_measure_row(page, "If the real table were shared", original, full_scale,
                        measure->is_share, "real");
    put(page, "</table><small>%s", measure->explanation);
    if (score->other_column)
        put(page, " Keys: %s.", escaped(score->other_column));
    put(page, "</small></div>\n");
}

void put_risk(const TableReport *table)
{
    open_table_section(
        table, "risk", "Disclosure risk",
        "A figure means little alone, since real people resemble one another too. Each is "
        "shown beside what other real rows score in the place of the synthetic ones. "
        "These checks can show copying, but only the guarantee rules it out.");
    put(table->page, "<div class=\"grid halves\">");
    for (size_t i = 0; i < lengthof(RISK_MEASURES); i++)
        put_measure(table, &RISK_MEASURES[i]);
    put(table->page, "</div>");
    if (figure(table, "risk_rows", NULL) > 0)
        put(table->page,
            "<p class=\"soft\">%s of the %s real rows were tested, each against the whole of both "
            "tables. %s of them have an identical real row, and can never count as identified.</p>",
            as_count(figure(table, "risk_rows", NULL)),
            as_count(figure(table, "original_rows", NULL)),
            as_percent(figure(table, "duplicate_rate", NULL)));
    if (!table_score(table, "cap", NULL))
        put(table->page, "<p class=\"soft\">To measure what can be guessed about a known person, "
                         "give the options <code>keys</code> and <code>sensitive</code>.</p>");
    close_section(table->page);
}

void put_utility(const TableReport *table)
{
    static const char *const LEARNERS[][2] = {{"logistic", "Logistic regression"},
                                              {"forest", "Random forest"}};
    static const char *const ORIGINS[][3] = {{"synthetic", "Synthetic rows", "synthetic"},
                                             {"real", "Real rows", "real"},
                                             {"both", "Both together", "reference"}};
    StringInfo page = table->page;
    const Score *reused = table_score(table, "test_rows_in_training", NULL);
    if (!reused)
        return;
    open_table_section(
        table, "usefulness", "Usefulness",
        psprintf("Classifiers learn to predict <b>%s</b>, and are tested on real rows. A "
                 "ROC AUC of 0.5 is guessing, and 1 is perfect. %s",
                 escaped(reused->column),
                 reused->value > REUSED_TEST_SHARE
                     ? "<b>The test rows were also the generator&rsquo;s training "
                       "rows</b>, which can flatter the synthetic ones."
                     : "The test rows come from a holdout."));
    put(page, "<table><tr><th>Classifier</th><th>Trained on</th><th></th><th class=\"number\">ROC "
              "AUC</th><th class=\"number\">Accuracy</th><th class=\"number\">F1</th></tr>");
    for (size_t learner = 0; learner < lengthof(LEARNERS); learner++) {
        for (size_t origin = 0; origin < lengthof(ORIGINS); origin++) {
            const char *ending = psprintf("%s_%s", LEARNERS[learner][0], ORIGINS[origin][0]);
            double auc = figure(table, psprintf("roc_auc_%s", ending), NULL);
            put(page, "<tr><td>%s</td><td>%s</td>", origin == 0 ? LEARNERS[learner][1] : "",
                ORIGINS[origin][1]);
            put_bar_cell(page, auc, ORIGINS[origin][2]);
            put(page,
                "<td class=\"number\">%s</td><td class=\"number\">%s</td><td "
                "class=\"number\">%s</td></tr>",
                as_decimal(auc), as_percent(figure(table, psprintf("accuracy_%s", ending), NULL)),
                as_decimal(figure(table, psprintf("f1_%s", ending), NULL)));
        }
    }
    put(page, "</table>");
    close_section(page);
}

/* One row for each reason. */
void put_omissions(const TableReport *table)
{
    const Scores *scores = &table->result.scores;
    List *reasons = NIL;
    for (int i = 0; i < scores->count; i++)
        if (scores->items[i].reason && position_in(reasons, scores->items[i].reason) < 0)
            reasons = lappend(reasons, (char *)scores->items[i].reason);
    if (reasons == NIL)
        return;
    open_table_section(table, "omissions", "What could not be measured", NULL);
    put(table->page,
        "<table><tr><th>Reason</th><th class=\"number\">Figures</th><th>For example</th></tr>");
    ListCell *cell;
    foreach(cell, reasons) {
        const char *example = NULL;
        int count = 0;
        for (const Score *score = scores->items; score < scores->items + scores->count; score++)
            if (score->reason && strcmp(score->reason, lfirst(cell)) == 0 && count++ == 0)
                example = score->other_column ? psprintf("%s of %s and %s", score->metric,
                                                         score->column, score->other_column)
                          : score->column     ? psprintf("%s of %s", score->metric, score->column)
                                              : score->metric;
        put(table->page, "<tr><td>%s</td><td class=\"number\">%d</td><td>%s</td></tr>",
            escaped(lfirst(cell)), count, escaped(example));
    }
    put(table->page, "</table>");
    close_section(table->page);
}
