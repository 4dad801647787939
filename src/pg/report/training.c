#include "pg/report/training.h"

#include "base/common.h"
#include "options/json.h"
#include "pg/report/charts.h"
#include "privacy/normal.h"

#define BUILT_IN "pg_catalog."

typedef struct Spending {
    const char *purpose, *mechanism;
    double uses;
    double epsilon;    /* of what is paid for by plain addition */
    double mu_squared; /* of the rest */
} Spending;

/* The list is text from the model, which may have been imported: a missing member is empty. */
static const char *member(const Json *object, const char *key)
{
    for (int i = 0; object->kind == JSON_OBJECT && i < object->child_count; i++)
        if (strcmp(object->children[i].key, key) == 0 && object->children[i].text)
            return object->children[i].text;
    return "";
}

static double number_member(const Json *object, const char *key)
{
    return strtod(member(object, key), NULL);
}

static void add_use(Spending *spending, const Json *entry)
{
    double times = number_member(entry, "times"), sensitivity = number_member(entry, "sensitivity");
    double mu = sensitivity / number_member(entry, "sigma"),
           epsilon = sensitivity / number_member(entry, "scale");
    spending->uses += times;
    if (strcmp(spending->mechanism, "discrete_laplace") == 0)
        spending->epsilon += times * epsilon;
    else if (strcmp(spending->mechanism, "exponential") == 0)
        spending->mu_squared +=
            times * pow(2 * normal_tail_point(1 / (1 + exp(fmin(epsilon, 500)))), 2);
    else if (strcmp(spending->mechanism, "subsampled_gaussian") == 0) /* Bu et al., 2020 */
        spending->mu_squared +=
            times * fmin(pow(number_member(entry, "sampling_rate"), 2) * expm1(mu * mu), mu * mu);
    else
        spending->mu_squared += times * mu * mu;
}

static Spending *find_spending(const List *spendings, const char *purpose)
{
    ListCell *cell;
    foreach(cell, spendings)
        if (strcmp(((Spending *)lfirst(cell))->purpose, purpose) == 0)
            return lfirst(cell);
    return NULL;
}

static List *spending_by_purpose(const char *mechanisms)
{
    Json entries = parse_json(mechanisms ? mechanisms : "[]");
    List *spendings = NIL;
    for (int i = 0; i < entries.child_count; i++) {
        const Json *entry = &entries.children[i];
        Spending *spending = find_spending(spendings, member(entry, "purpose"));
        if (!spending) {
            spending = ALLOCATE(Spending, 1);
            *spending = (Spending){member(entry, "purpose"), member(entry, "mechanism")};
            spendings = lappend(spendings, spending);
        }
        add_use(spending, entry);
        check_cancel();
    }
    return spendings;
}

static const char *in_plain_words(const char *term)
{
    static const char *const WORDS[][2] = {
        {"row count", "Counting the rows"},
        {"histogram", "Ranges and frequencies of single columns"},
        {"categories", "Which categories are common enough to appear"},
        {"choice of marginal", "Choosing which columns to count together"},
        {"marginal", "Counts of columns together"},
        {"second moments", "Correlations of all columns at once"},
        {"critic gradient", "Training the critic"},
        {"unit count", "Counting the people"},
        {"rows without an owner", "Counting the rows that belong to nobody"},
        {"repeats", "How often values repeat"},
        {"rules", "Choosing which rules to test"},
        {"rule", "Testing those rules"},
        {"rules across tables", "Testing rules across tables"},
        {"popularity of public keys", "How often each public row is referred to"},
        {"discrete_laplace", "Laplace noise"},
        {"gaussian", "Gaussian noise"},
        {"thresholded_gaussian", "Gaussian noise and a threshold"},
        {"exponential", "Exponential mechanism"},
        {"subsampled_gaussian", "DP-SGD"},
    };
    for (size_t i = 0; i < lengthof(WORDS); i++)
        if (strcmp(WORDS[i][0], term) == 0)
            return WORDS[i][1];
    return escaped(*term ? psprintf("%c%s", pg_ascii_toupper(*term), term + 1) : term);
}

void put_budget(const Report *report)
{
    StringInfo page = report->page;
    const Model *model = report->model;
    if (!report->is_private) {
        open_section(page, "budget", "Where the privacy budget went",
                     "Nowhere: this method adds no noise, and gives no guarantee.");
        close_section(page);
        return;
    }
    List *spendings = spending_by_purpose(model->mechanisms);
    double shared = 1, mu_squared = 0;
    ListCell *cell;
    foreach(cell, spendings) {
        shared -= ((Spending *)lfirst(cell))->epsilon / model->epsilon;
        mu_squared += ((Spending *)lfirst(cell))->mu_squared;
    }
    open_section(page, "budget", "Where the privacy budget went",
                 psprintf("Training saw the real rows only through these noisy measurements, which "
                          "together%s use &epsilon; = %g for %s. "
                          "The shares are approximate, since their costs do not simply add.",
                          model->ancestry.trainings > 0 ? ", and with those of its priors," : "",
                          model->epsilon, protected_unit(report)));
    put(page, "<table><tr><th>Purpose</th><th>Protected by</th><th "
              "class=\"number\">Uses</th><th></th><th class=\"number\">Share</th></tr>");
    foreach(cell, spendings) {
        const Spending *spending = lfirst(cell);
        double share = spending->epsilon / model->epsilon +
                       (mu_squared > 0 ? shared * spending->mu_squared / mu_squared : 0);
        put(page, "<tr><td>%s</td><td>%s</td><td class=\"number\">%s</td>",
            in_plain_words(spending->purpose), in_plain_words(spending->mechanism),
            as_count(spending->uses));
        put_bar_cell(page, share, "real");
        put(page, "<td class=\"number\">%s</td></tr>", as_percent(share));
    }
    put(page, "</table>");
    close_section(page);
}

void put_treatments(const TableReport *table)
{
    const Schema *schema = &table->evaluation->model->schema;
    open_table_section(table, "treatments", "How each column was treated", NULL);
    put(table->page,
        "<table><tr><th>Column</th><th>Type</th><th>Treatment</th><th>Details</th></tr>");
    for (int i = 0; i < schema->column_count; i++) {
        const Column *column = &schema->columns[i];
        const ColumnSummary *summary = &table->columns[i];
        const char *type = column->type_name, *reason = summary->reason ? summary->reason : "";
        if (strncmp(type, BUILT_IN, strlen(BUILT_IN)) == 0)
            type += strlen(BUILT_IN);
        put(table->page, "<tr><td>%s</td><td>%s</td><td>%s</td><td>%s", escaped(column->name),
            escaped(type), escaped(summary->treatment), escaped(reason));
        if (summary->categories > 0)
            put(table->page, "%s%s", *reason ? "; " : "",
                counted(summary->categories, column->assumed_public ? "public value" : "value"));
        put(table->page, "</td></tr>\n");
    }
    put(table->page, "</table>");
    close_section(table->page);
}
