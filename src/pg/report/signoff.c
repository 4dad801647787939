#include "pg/report/signoff.h"

#include "pg/report/repeats.h"

#define STRONG_EPSILON 1
#define MODERATE_EPSILON 4
#define ALARMING_EPSILON 10
#define LARGEST_SAFE_DELTA 1e-4

static char *as_guarantee(double epsilon, double delta)
{
    return psprintf("&epsilon;&nbsp;=&nbsp;%.3g, &delta;&nbsp;=&nbsp;%.2g", epsilon, delta);
}

static Verdict strength_of(double epsilon, double delta)
{
    return epsilon > ALARMING_EPSILON                                 ? (Verdict){"bad", "Weak"}
           : epsilon > MODERATE_EPSILON || delta > LARGEST_SAFE_DELTA ? (Verdict){"fair", "Weak"}
           : epsilon > STRONG_EPSILON * 1.001 ? (Verdict){"fair", "Moderate"}
                                              : (Verdict){"good", "Strong"};
}

/* Only an id that was seen to repeat is an alarm. */
static const char *repeats_class(const List *repeats)
{
    ListCell *cell;
    foreach(cell, repeats)
        if (((Repeat *)lfirst(cell))->is_named_like_an_id &&
            ((Repeat *)lfirst(cell))->most_rows > 1)
            return "bad";
    return "fair";
}

/* Of everything that was released, and never better for people than the unit allows. */
static Verdict guarantee_verdict(const Report *report)
{
    const Spend *spend = &report->spend;
    Verdict verdict = strength_of(fmax(report->model->epsilon, spend->epsilon),
                                  spend->charges > 1 ? spend->delta : report->model->delta);
    if (report->is_imported || report->model->ancestry.has_imported)
        return (Verdict){"fair", "Claimed, not verified"};
    if (report->repeats != NIL)
        return (Verdict){repeats_class(report->repeats), "Protects rows, not people"};
    if (report->unit && spend->other_units > 0)
        return (Verdict){"bad", "Other releases protect less"};
    verdict.word = psprintf("%s for %s", verdict.word, report->unit ? "people" : "single rows");
    return verdict;
}

Card guarantee_card(const Report *report)
{
    const Model *model = report->model;
    if (!report->is_private)
        return (Card){
            "Privacy guarantee",
            "None",
            {"bad", "Not private"},
            "This method can memorise real rows. Treat its rows as you treat the source."};
    double best_guess = 1 - (1 - model->delta) / (1 + exp(model->epsilon));
    return (Card){
        "Privacy guarantee",
        psprintf("&epsilon; = %g <small>for each %s</small>", model->epsilon,
                 !report->unit       ? "row"
                 : report->is_schema ? "person"
                                     : shortened(report->unit, 24)),
        guarantee_verdict(report),
        psprintf("Someone who knows all the other data guesses, from even odds, whether the source "
                 "held %s. They %s.%s",
                 protected_unit(report),
                 best_guess > 0.999 ? "could in the worst case be almost always right"
                                    : psprintf("are right at most %s of the time",
                                               as_percent(ceil(1000 * best_guess) / 1000)),
                 report->spend.charges > 1
                     ? psprintf(" With other trainings, the total is &epsilon;&nbsp;=&nbsp;%.3g.",
                                report->spend.epsilon)
                     : "")};
}

static void open_item(StringInfo page, const char *topic, const char *css_class)
{
    put(page, "<tr><th>%s</th><td class=\"%s\">", topic, css_class);
}

static void close_item(StringInfo page)
{
    put(page, "</td></tr>\n");
}

static void put_guarantee(const Report *report)
{
    StringInfo page = report->page;
    open_item(page, "This model", "");
    if (report->is_private)
        put(page, "%s for %s, however many synthetic rows are made.",
            as_guarantee(report->model->epsilon, report->model->delta), protected_unit(report));
    else
        put(page, "No guarantee. Share its rows only with people who may read the source.");
    for (const TableReport *table = report->tables;
         report->unit && table < report->tables + report->models.count; table++)
        if (table->is_listed && !table->evaluation->unit)
            put(page, " In <b>%s</b> it covers only single rows, since no key leads to a person.",
                escaped(table->name));
    const char *priors = describe_ancestry(report->model->ancestry);
    if (priors)
        put(page, " That includes its priors: %s.", priors);
    if (report->is_imported)
        put(page, " That is what the imported bytes say, and nothing here vouches for it.");
    close_item(page);
}

static void put_total(const Report *report)
{
    StringInfo page = report->page;
    const Spend *spend = &report->spend;
    open_item(page, "One person, in all", report->unit && spend->other_units > 0 ? "bad" : "");
    if (spend->charges == 0)
        put(page, "Not known: this database has no record of the training, or of others.");
    else if (!report->unit)
        put(page,
            "%s for one row, over %s. That is a person&rsquo;s guarantee only if they have one "
            "row. Someone with k rows has k times that &epsilon;.",
            as_guarantee(spend->epsilon, spend->delta), counted(spend->charges, "training"));
    else if (spend->other_units > 0)
        put(page,
            "No guarantee can be stated. Of %s on these people&rsquo;s rows, %d protected only "
            "single rows or another unit. Together they have spent %s.",
            counted(spend->charges, "training"), spend->other_units,
            as_guarantee(spend->epsilon, spend->delta));
    else
        put(page, "%s for %s, over %s.", as_guarantee(spend->epsilon, spend->delta),
            protected_unit(report), counted(spend->charges, "training"));
    if (spend->charges > 0)
        put(page, " The source&rsquo;s lifetime cap is &epsilon;&nbsp;=&nbsp;%g.", spend->cap);
    if (spend->not_private > 0)
        put(page,
            " There was also %s with no privacy, whose rows must stay as secret as the source.",
            counted(spend->not_private, "training"));
    close_item(page);
}

static void put_repeats(const Report *report)
{
    StringInfo page = report->page;
    if (report->repeats == NIL)
        return;
    const Repeat *worst = linitial(report->repeats);
    open_item(page, "Warning", repeats_class(report->repeats));
    ListCell *cell;
    foreach(cell, report->repeats) {
        const Repeat *repeat = lfirst(cell);
        if (isnan(repeat->most_rows))
            put(page, "<b>%s</b> looks like an id, and nothing keeps it from repeating. ",
                escaped(repeat->column));
        else
            put(page, "<b>%s</b> looks like an id, and one of its values is in %s rows. ",
                escaped(repeat->column), as_count(repeat->most_rows));
    }
    put(page, "The model was trained without a unit. If such a column stands for a person, ");
    if (isnan(worst->most_rows))
        put(page, "people who have many rows are hardly protected.");
    else
        put(page, "some people have only &epsilon;&nbsp;=&nbsp;%s.",
            as_compact(worst->most_rows * report->model->epsilon));
    put(page, " Train again with that column as the <code>unit</code>.");
    close_item(page);
}

/* By a parent table, an option or a check. A list that was copied from real rows is a leak. */
static bool has_declared_values(const Column *column)
{
    return column->assumed_public || column->parent != NONE ||
           (column_is_modelled(column) && column->bounds.label_count > 0 &&
            column->enum_label_count == 0 && strcmp(column->type_name, "boolean") != 0);
}

static void put_public_things(const Report *report)
{
    List *tables = NIL, *columns = NIL;
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++) {
        const Schema *schema = &table->evaluation->model->schema;
        if (table->is_listed && table->evaluation->is_public)
            tables = lappend(tables, (char *)table->name);
        for (int i = 0;
             i < schema->column_count && table->is_listed && !table->evaluation->is_public; i++)
            if (has_declared_values(&schema->columns[i]))
                columns =
                    lappend(columns, (char *)full_name(report, table, schema->columns[i].name));
    }
    open_item(report->page, "Declared public", "");
    if (tables)
        put(report->page, "Every row of %s. ", name_list(tables, list_length(tables)));
    if (columns)
        put(report->page, "Which values may occur in %s. ",
            name_list(columns, list_length(columns)));
    bool has_prior = report->model->ancestry.has_public;
    if (has_prior)
        put(report->page, "The rows or values of a prior. ");
    put(report->page,
        "%s the names, types and constraints of the columns, and any bounds "
        "given in the options. The guarantee does not cover these.",
        tables || columns || has_prior ? "Also" : "Only");
    close_item(report->page);
}

/* Any role can work this out from PostgreSQL's own catalog. */
static List *readers_of(Oid relation, List *names)
{
    QueryResult rows = catalog_read(
        "SELECT 'PUBLIC' WHERE has_any_column_privilege('public', $1, 'SELECT') UNION ALL "
        "(SELECT rolname::text FROM pg_roles WHERE NOT rolsuper AND rolname !~ '^pg_' "
        "AND has_any_column_privilege(oid, $1, 'SELECT') "
        "AND NOT has_any_column_privilege('public', $1, 'SELECT') ORDER BY 1)",
        ARGUMENTS(oid_argument(relation)));
    for (uint64 row = 0; row < rows.count; row++)
        if (position_in(names, result_text(&rows, row, 0)) < 0)
            names = lappend(names, result_text(&rows, row, 0));
    return names;
}

static void put_readers(const Report *report)
{
    List *names = NIL;
    for (int table = 0; table < report->models.count; table++)
        names = readers_of(report->models.tables[table].relation, names);
    open_item(report->page,
              report->is_schema ? "Who can read the models" : "Who can read the model", "");
    if (position_in(names, "PUBLIC") >= 0)
        put(report->page, "<b>Every role</b>, by a grant to PUBLIC.");
    else if (names)
        put(report->page, "Superusers, and %s.", name_list(names, list_length(names)));
    else
        put(report->page, "Only superusers.");
    put(report->page, " Views, materialized copies and exports have readers of their own.");
    close_item(report->page);
}

static void put_fingerprint(const Report *report)
{
    open_item(report->page, "Fingerprint", "");
    put(report->page, "<code>");
    for (int i = 0; i < MODEL_CHECKSUM_BYTES; i++)
        put(report->page, "%02x", report->model->checksum[i]);
    put(report->page,
        "</code><br><small>The last %d bytes of <code>dpsynth_export</code>. Every "
        "retraining changes it.</small>",
        MODEL_CHECKSUM_BYTES);
    close_item(report->page);
}

void put_sign_off(const Report *report)
{
    open_section(report->page, "sign-off", "For sign-off", NULL);
    put(report->page, "<table class=\"facts\">");
    put_guarantee(report);
    if (report->is_private) {
        put_total(report);
        put_repeats(report);
        put_public_things(report);
    }
    put_readers(report);
    if (report->tables[report->models.named].has_synthetic)
        put_fingerprint(report);
    put(report->page, "</table>");
    close_section(report->page);
}
