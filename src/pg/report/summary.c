#include "pg/report/summary.h"

#include "pg/report/signoff.h"
#include "pg/report/worst.h"

#define MOST_NAMES_LISTED 6
#define SMALL_LOSS 0.03
#define FAIR_LOSS 0.1

static void put_card(StringInfo page, Card card)
{
    put(page,
        "<div class=\"card\"><div class=\"kicker\">%s</div><div "
        "class=\"big\">%s</div>%s<p>%s</p></div>\n",
        card.topic, card.headline, pill(card.verdict), card.text);
}

static Card unmeasured(const char *topic, const Score *score)
{
    return (Card){topic, "&ndash;", verdict_on(NAN),
                  score && score->reason
                      ? psprintf("It cannot be computed, because %s.", escaped(score->reason))
                      : "It was not asked for."};
}

static Card answers_card(const Report *report)
{
    int questions = 0;
    for (QuestionKind kind = 0; kind < QUESTION_KINDS; kind++)
        questions += report->summary.counts[kind];
    if (questions == 0)
        return unmeasured("Answers",
                          table_score(&report->tables[report->models.named], "worst_error", NULL));
    const Finding *worst = report->findings ? linitial(report->findings) : NULL;
    return (Card){"Answers",
                  psprintf("%s <small>off, beyond chance</small>",
                           as_percent(worst_excess(&report->summary))),
                  verdict_on(worst_excess(&report->summary)),
                  psprintf("Real and synthetic rows were asked %s that a dashboard might ask.%s",
                           counted(questions, "question"),
                           worst ? psprintf(" The worst answer is %s off in all: <b>%s</b>.",
                                            as_percent(worst->error), worst->title)
                                 : "")};
}

/* By more than three standard errors of the difference, and more than a point. */
static bool exceeds_baseline(const TableReport *table, const char *metric)
{
    double share = figure(table, metric, NULL),
           baseline = figure(table, psprintf("%s_baseline", metric), NULL);
    double variance =
        (share * (1 - share) + baseline * (1 - baseline)) / figure(table, "risk_rows", NULL);
    return share - baseline > fmax(3 * sqrt(variance), 0.01);
}

static bool is_too_close(const TableReport *table)
{
    return exceeds_baseline(table, "identifiability") ||
           exceeds_baseline(table, "exact_match_rate");
}

/* NAN if it was not measured. */
static double suspicion_of(const TableReport *table)
{
    return 2 * is_too_close(table) + figure(table, "identifiability", NULL) -
           figure(table, "identifiability_baseline", NULL);
}

static Card copying_card(const Report *report)
{
    const TableReport *table = &report->tables[report->models.named];
    for (const TableReport *other = report->tables; other < report->tables + report->models.count;
         other++)
        if (isnan(suspicion_of(table)) || suspicion_of(other) > suspicion_of(table))
            table = other;
    double share = figure(table, "identifiability", NULL),
           matches = figure(table, "exact_match_rate", NULL);
    if (isnan(share))
        return unmeasured("Copying", table_score(table, "identifiability", NULL));
    return (Card){
        "Copying",
        psprintf("%s <small>baseline %s</small>", as_percent(share),
                 as_percent(figure(table, "identifiability_baseline", NULL))),
        is_too_close(table) ? (Verdict){"bad", "Closer than chance"}
                            : (Verdict){"good", "No sign of copying"},
        psprintf(
            "This share of real rows%s has a synthetic row as its nearest neighbour. Fresh real "
            "rows would score the baseline.%s",
            report->is_schema ? psprintf(" in <b>%s</b>, the worst table,", escaped(table->name))
                              : "",
            isnan(matches) ? ""
            : matches == 0
                ? " No synthetic row equals a real one."
                : psprintf(" %s of synthetic rows equal a real one, as do %s of real rows.",
                           as_percent(matches),
                           as_percent(figure(table, "exact_match_rate_baseline", NULL))))};
}

static void put_usefulness_card(StringInfo page, const TableReport *table)
{
    const Score *synthetic = table_score(table, "roc_auc_forest_synthetic", NULL);
    if (!synthetic)
        return;
    double real = figure(table, "roc_auc_forest_real", NULL), loss = real - synthetic->value;
    Card card = {
        "Usefulness",
        psprintf("%s <small>real %s</small>", as_decimal(synthetic->value), as_decimal(real)),
        loss <= SMALL_LOSS  ? (Verdict){"good", "Nearly as good"}
        : loss <= FAIR_LOSS ? (Verdict){"fair", "Some loss"}
                            : (Verdict){"bad", "Much is lost"},
        psprintf("How well a random forest predicts <b>%s</b> for real rows after learning from "
                 "synthetic ones (ROC AUC; 0.5 is guessing).",
                 escaped(synthetic->column))};
    put_card(page, synthetic->reason ? unmeasured("Usefulness", synthetic) : card);
}

/* A column of placeholders alone is wholly wrong by design, and would hide all others. */
static bool is_about_learnt_columns(const TableReport *table, const Score *score)
{
    const List *learnt = table->evaluation->compared;
    return position_in(learnt, score->column) >= 0 &&
           (!score->other_column || position_in(learnt, score->other_column) >= 0);
}

/* Estimates see neither totals nor rules, so they never call a model close. */
static void put_estimate_card(const Report *report, const char *metric, const char *topic,
                              const char *what)
{
    const Score *worst = NULL;
    const TableReport *where = NULL;
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++) {
        for (const Score *score = table->estimates.items;
             score < table->estimates.items + table->estimates.count; score++) {
            if (strcmp(score->metric, metric) == 0 && is_about_learnt_columns(table, score) &&
                (!worst || score->value > worst->value)) {
                worst = score;
                where = table;
            }
        }
    }
    if (!worst)
        return;
    const char *name = escaped(full_name(report, where, worst->column));
    put_card(
        report->page,
        (Card){topic,
               psprintf("%s <small>off, at worst</small>", as_percent(worst->value)),
               {worst->value > CLOSE_EXCESS ? verdict_on(worst->value).css_class : "plain",
                "Private estimate"},
               psprintf("About this share of rows has the wrong %s of <b>%s</b>%s, judging by the "
                        "noisy counts that training paid for.",
                        what, name,
                        worst->other_column
                            ? psprintf(" and <b>%s</b>", escaped(worst->other_column))
                            : "")});
}

static void put_cards(const Report *report)
{
    put(report->page, "<div class=\"grid cards\">");
    put_card(report->page, guarantee_card(report));
    if (report->has_real) {
        put_card(report->page, answers_card(report));
        put_card(report->page, copying_card(report));
        for (int table = 0; table < report->models.count; table++)
            put_usefulness_card(report->page, &report->tables[table]);
    } else {
        put_estimate_card(report, "estimated_error", "Single columns", "value");
        put_estimate_card(report, "estimated_pair_error", "Related columns", "combination");
    }
    put(report->page, "</div>");
}

static void put_kinds_of_question(const Report *report)
{
    static const char *const KINDS[QUESTION_KINDS] = {
        "Counts and sums by group, and by the calendar",
        "Two columns together",
        "Two columns across a join",
        "Children per parent",
        "One row after another",
        "Rules that hold in the source"};
    const ErrorSummary *summary = &report->summary;
    if (isnan(worst_excess(summary)))
        return;
    put(report->page,
        "<table><tr><th>Questions</th><th class=\"number\">Asked</th><th class=\"number\">Mean "
        "error</th><th class=\"number\">Worst, beyond chance</th><th></th></tr>");
    for (QuestionKind kind = 0; kind < QUESTION_KINDS; kind++)
        if (summary->counts[kind] > 0)
            put(report->page,
                "<tr><td>%s</td><td class=\"number\">%s</td><td class=\"number\">%s</td>"
                "<td class=\"number\">%s</td><td>%s</td></tr>",
                KINDS[kind], as_count(summary->counts[kind]),
                as_percent(summary->sums[kind] / summary->counts[kind]),
                as_percent(summary->worst_excesses[kind]),
                pill(verdict_on(summary->worst_excesses[kind])));
    put(report->page,
        "</table><p class=\"soft\">The worst answer decides. It is Close if it is at most %.0f%% "
        "off, "
        "and Fair up to %.0f%%, after taking off what chance would make other real rows miss.</p>",
        100 * CLOSE_EXCESS, 100 * FAIR_EXCESS);
}

static void put_notes(const Report *report)
{
    StringInfo page = report->page;
    List *made_up = NIL, *unestimated = NIL;
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++) {
        if (!table->has_synthetic || table->evaluation->is_public)
            continue;
        const Schema *schema = &table->evaluation->model->schema;
        for (int i = 0; i < schema->column_count; i++) {
            const char *column = schema->columns[i].name;
            char *name = (char *)full_name(report, table, column);
            if (position_in(table->evaluation->compared, column) < 0)
                made_up = lappend(made_up, name);
            else if (!table->has_real && !find_score(&table->estimates, "estimated_error", column))
                unestimated = lappend(unestimated, name);
        }
    }
    put(page, "<ul>");
    if (made_up)
        put(page,
            "<li>These columns hold keys or made-up values, and no figure here covers them: "
            "%s.</li>",
            name_list(made_up, MOST_NAMES_LISTED));
    if (report->is_private)
        put(page, "<li>Patterns that are true of many people are kept by design, and can be learnt "
                  "from the synthetic rows. Rare values and extremes are not kept.</li>");
    if (report->is_private && unestimated)
        put(page, "<li>Training kept no counts to judge these columns by: %s.</li>",
            name_list(unestimated, MOST_NAMES_LISTED));
    if (report->is_private && !report->has_real)
        put(page, "<li><b>Sums, and groups of few rows, can be much further off than these "
                  "estimates.</b> <code>dpsynth_estimate</code> gives error bars for your own "
                  "query.</li>");
    put(page, "</ul>");
}

void put_summary(const Report *report)
{
    open_section(report->page, "summary", "Summary", NULL);
    put_cards(report);
    put_kinds_of_question(report);
    put_notes(report);
    close_section(report->page);
}
