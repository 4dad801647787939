#include "pg/report/summary.h"

#define STRONG_EPSILON 1
#define MODERATE_EPSILON 4
#define ALARMING_EPSILON 10
#define LARGEST_SAFE_DELTA 1e-4
#define MOST_NAMES_LISTED 6

typedef struct Card {
    const char *topic, *headline, *css_class, *verdict, *text;
} Card;

static void put_card(StringInfo page, Card card)
{
    put(page,
        "<div class=\"card\"><div class=\"kicker\">%s</div><div class=\"big\">%s</div>"
        "<span class=\"pill %s\">%s</span><p>%s</p></div>\n",
        card.topic, card.headline, card.css_class, card.verdict, card.text);
}

static Card unmeasured(const char *topic, const char *why)
{
    return (Card){topic, "&ndash;", "plain", "Not measured", why};
}

static const char *why_missing(const Report *report, const char *metric)
{
    const Score *score = find_score(&report->comparison.scores, metric, NULL);
    return score && score->reason
               ? psprintf("It cannot be computed, because %s.", escaped(score->reason))
               : "It was not asked for.";
}

static Card guarantee_card(const Report *report)
{
    const Model *model = report->evaluation.model;
    if (!report->is_private)
        return (Card){
            "Privacy guarantee", "None", "bad", "Not private",
            "This method can memorise real rows. Treat its rows as you treat the source."};
    const char *who = report->unit ? psprintf("one <b>%s</b>", escaped(report->unit)) : "one row";
    double best_guess = 1 - (1 - model->delta) / (1 + exp(model->epsilon));
    Card card = {
        "Privacy guarantee",
        psprintf("&epsilon; = %g <small>&delta; = %g</small>", model->epsilon, model->delta),
        "good", "Strong",
        psprintf("Someone who knows all the other data, and guesses from even odds whether %s was "
                 "in the source, %s.",
                 who,
                 best_guess > 0.999 ? "could in the worst case be almost always right"
                                    : psprintf("is right at most %s of the time",
                                               as_percent(ceil(1000 * best_guess) / 1000)))};
    bool is_weak = model->epsilon > MODERATE_EPSILON || model->delta > LARGEST_SAFE_DELTA;
    if (is_weak || model->epsilon > STRONG_EPSILON) {
        card.css_class = model->epsilon > ALARMING_EPSILON ? "bad" : "fair";
        card.verdict = is_weak ? "Weak" : "Moderate";
    }
    if (report->is_imported) {
        card.css_class = "fair";
        card.verdict = "Claimed, not verified";
    }
    return card;
}

/* By more than three standard errors of the difference, and more than a point. */
static bool exceeds_baseline(const Report *report, const char *metric)
{
    double share = figure(report, metric, NULL),
           baseline = figure(report, psprintf("%s_baseline", metric), NULL);
    double variance =
        (share * (1 - share) + baseline * (1 - baseline)) / figure(report, "risk_rows", NULL);
    return share - baseline > fmax(3 * sqrt(variance), 0.01);
}

static Card copying_card(const Report *report)
{
    double share = figure(report, "identifiability", NULL),
           matches = figure(report, "exact_match_rate", NULL);
    if (isnan(share))
        return unmeasured("Copying", why_missing(report, "identifiability"));
    bool too_close =
        exceeds_baseline(report, "identifiability") || exceeds_baseline(report, "exact_match_rate");
    const char *baseline = as_percent(figure(report, "identifiability_baseline", NULL));
    return (Card){
        "Copying", psprintf("%s <small>baseline %s</small>", as_percent(share), baseline),
        too_close ? "bad" : "good", too_close ? "Closer than chance" : "No sign of copying",
        psprintf("This share of real rows has a synthetic row as its nearest neighbour. Fresh real "
                 "rows would score the baseline.%s",
                 isnan(matches) ? ""
                 : matches == 0
                     ? " No synthetic row equals a real one."
                     : psprintf(" %s of synthetic rows equal a real one, as do %s of real rows.",
                                as_percent(matches),
                                as_percent(figure(report, "exact_match_rate_baseline", NULL))))};
}

static Card resemblance_card(const Report *report)
{
    double shapes = figure(report, "column_shapes", NULL),
           pairs = figure(report, "pair_trends", NULL);
    if (isnan(shapes))
        return unmeasured("Resemblance", why_missing(report, "column_shapes"));
    double lower = fmin(shapes, pairs);
    return (Card){"Resemblance",
                  psprintf("%s <small>pairs %s</small>", as_percent(shapes), as_percent(pairs)),
                  likeness_class(lower),
                  lower >= CLOSE_LIKENESS  ? "Close"
                  : lower >= FAIR_LIKENESS ? "Fair"
                                           : "Poor",
                  "How alike the real and synthetic columns are on average, one at a time and in "
                  "pairs. Identical distributions score 100%."};
}

static Card usefulness_card(const Report *report)
{
    const Score *synthetic =
        find_score(&report->comparison.scores, "roc_auc_forest_synthetic", NULL);
    if (!synthetic)
        return unmeasured("Usefulness", "Name a <code>target</code> column to see how well a "
                                        "classifier learns it from the synthetic rows.");
    if (synthetic->reason)
        return unmeasured("Usefulness", why_missing(report, synthetic->metric));
    double real = figure(report, "roc_auc_forest_real", NULL), loss = real - synthetic->value;
    return (Card){
        "Usefulness",
        psprintf("%s <small>real %s</small>", as_decimal(synthetic->value), as_decimal(real)),
        loss <= 0.03  ? "good"
        : loss <= 0.1 ? "fair"
                      : "bad",
        loss <= 0.03  ? "Nearly as good"
        : loss <= 0.1 ? "Some loss"
                      : "Much is lost",
        psprintf("How well a random forest predicts <b>%s</b> for real rows after learning from "
                 "synthetic ones (ROC AUC; 0.5 is guessing).",
                 escaped(synthetic->column))};
}

static void put_names_note(StringInfo page, const List *names, const char *note)
{
    if (names == NIL)
        return;
    put(page, "<li>%s: ", note);
    for (int i = 0; i < Min(list_length(names), MOST_NAMES_LISTED); i++)
        put(page, "%s<b>%s</b>", i > 0 ? ", " : "", escaped(list_nth(names, i)));
    if (list_length(names) > MOST_NAMES_LISTED)
        put(page, " and %d more", list_length(names) - MOST_NAMES_LISTED);
    put(page, ".</li>");
}

static void put_column_notes(const Report *report)
{
    List *assumed = NIL, *made_up = NIL, *unlike = NIL;
    const Schema *schema = &report->evaluation.model->schema;
    for (Column *column = schema->columns; column < schema->columns + schema->column_count;
         column++) {
        if (column->assumed_public)
            assumed = lappend(assumed, column->name);
        if (position_in(report->evaluation.compared, column->name) < 0)
            made_up = lappend(made_up, column->name);
    }
    for (int column = 0; column < report->plan.settings.columns; column++) {
        Variable variable = report->plan.settings.variables[column];
        if (column_likeness(report, variable) < FAIR_LIKENESS)
            unlike = lappend(unlike, (char *)variable.name);
    }
    put_names_note(report->page, assumed,
                   "The values of these columns were declared public, and the guarantee does not "
                   "cover which values exist");
    put_names_note(report->page, made_up,
                   "These columns were not learnt, and no figure here covers them");
    put_names_note(report->page, unlike, "These columns differ markedly from the real ones");
}

/* The mean over all pairs hides the loss of a few strong relations. */
static void put_pair_note(const Report *report)
{
    const Scores *scores = &report->comparison.scores;
    const Score *worst = NULL;
    int unlike = 0;
    for (const Score *score = scores->items; score < scores->items + scores->count; score++) {
        if (strstr(score->metric, "_similarity") && score->value < FAIR_LIKENESS) {
            unlike++;
            worst = worst && worst->value < score->value ? worst : score;
        }
    }
    if (worst)
        put(report->page,
            "<li>The relation between two columns differs markedly in %d %s, most of all <b>%s</b> "
            "with <b>%s</b>.</li>",
            unlike, unlike == 1 ? "pair" : "pairs", escaped(worst->column),
            escaped(worst->other_column));
}

static void put_notes(const Report *report)
{
    StringInfo page = report->page;
    put(page, "<h3>Before you share the rows</h3><ul>");
    if (!report->is_private)
        put(page, "<li>Share them only with people who may read the source.</li>");
    else if (report->is_imported)
        put(page, "<li>The model was imported. Its guarantee is what the imported bytes say, and "
                  "nothing here vouches for it.</li>");
    else if (!report->unit)
        put(page, "<li>The guarantee protects single rows. A person who has several rows is "
                  "protected less.</li>");
    if (report->is_private)
        put(page, "<li>It holds for any number of synthetic rows. Patterns that are true of many "
                  "people are kept by design, and can be learnt from them.</li>");
    if (report->is_private && report->has_budget &&
        report->epsilon_spent > report->evaluation.model->epsilon)
        put(page,
            "<li>Other trainings drew on the same source. Someone who sees all their results is "
            "held only to &epsilon; = %g.</li>",
            report->epsilon_spent);
    put_column_notes(report);
    put_pair_note(report);
    put(page, "</ul>");
}

void put_summary(const Report *report)
{
    StringInfo page = report->page;
    open_section(page, "summary", "Summary", NULL);
    put(page, "<div class=\"grid cards\">");
    put_card(page, guarantee_card(report));
    if (report->has_real) {
        put_card(page, copying_card(report));
        put_card(page, resemblance_card(report));
        put_card(page, usefulness_card(report));
    } else {
        put_card(page,
                 unmeasured(
                     "Comparison with the source",
                     OidIsValid(report->evaluation.source)
                         ? "Resemblance, copying and usefulness are measured on real rows. Ask "
                           "someone who may read both the source and the model for the full report."
                         : "The source is not in this database, so there is nothing to compare the "
                           "synthetic rows with."));
    }
    put(page, "</div>");
    put_notes(report);
    close_section(page);
}
