#include "pg/report/rules.h"

#include "base/common.h"
#include "model/links.h"

#define MOST_LISTED_RULES 15

/* Whether it, or a part of it, is worked out from other columns or follows the calendar. */
static bool follows_a_rule(const Schema *schema, int index)
{
    const Column *column = &schema->columns[index];
    for (int i = 0; i < column->input_count; i++) {
        const Column *input = &schema->columns[column->inputs[i]];
        if (!input->is_part || input->whole != index || follows_a_rule(schema, column->inputs[i]))
            return column_is_modelled(column);
    }
    return column->transform == TRANSFORM_CALENDAR || column->transform == TRANSFORM_CLOCK ||
           column->transform == TRANSFORM_COMPUTED || column->transform == TRANSFORM_ONE_HOT;
}

static const char *source_column(const Model *model, int table, int column)
{
    const Model *source = model_table(model, table);
    const char *name = source->schema.columns[column].name;
    return source->name ? psprintf("%s.%s", source->name, name) : name;
}

static const char *cross_rule_text(const Model *model, const CrossRule *rule)
{
    switch (rule->kind) {
    case CROSS_PREVIOUS:
        return "it repeats the previous row of the same parent";
    case CROSS_ANCESTOR:
        return psprintf("it follows from %s",
                        source_column(model, rule->source, rule->source_column));
    case CROSS_LOOKUP:
        return psprintf(
            "it follows from %s",
            source_column(model, model->links->links[rule->source].parent, rule->source_column));
    case CROSS_SUM:
        return psprintf("it is the sum of %s",
                        source_column(model, rule->source, rule->source_column));
    case CROSS_COUNT:
        return "it is the number of its children";
    default:
        return "it numbers the rows of one parent";
    }
}

static void put_rule(StringInfo rows, const Report *report, const TableReport *table, int column,
                     const char *text)
{
    const char *name = table->evaluation->model->schema.columns[column].name;
    put(rows, "<tr><td>%s</td><td>%s</td></tr>", escaped(full_name(report, table, name)),
        escaped(text ? text : ""));
}

static void put_kept_rules(const Report *report)
{
    StringInfo rows = makeStringInfo();
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++) {
        const Model *model = table->evaluation->model;
        for (int column = 0; table->columns && column < model->schema.column_count; column++)
            if (follows_a_rule(&model->schema, column))
                put_rule(rows, report, table, column, table->columns[column].reason);
        for (int i = 0; table->columns && model->links && i < model->links->rule_count; i++) {
            const CrossRule *rule = &model->links->rules[i];
            put_rule(rows, report, table, rule->column,
                     psprintf("%s%s%s", cross_rule_text(model, rule),
                              rule->factor == NONE
                                  ? ""
                                  : psprintf(" times %s", model->schema.columns[rule->factor].name),
                              rule->feature == NONE ? "" : ", in a learnt share of the rows"));
        }
    }
    if (rows->len > 0)
        put(report->page,
            "<table><tr><th>Column</th><th>What training found, or was told</th></tr>%s</table>",
            rows->data);
    else
        put(report->page,
            "<p>Training found no rule that ties a column to others or to the calendar.</p>");
}

static int compare_values(const ListCell *first, const ListCell *second)
{
    return COMPARE(((Score *)lfirst(second))->value, ((Score *)lfirst(first))->value);
}

static void put_source_rules(const Report *report)
{
    List *rules = NIL;
    for (const TableReport *table = report->tables; table < report->tables + report->models.count;
         table++) {
        for (int i = 0; i < table->result.scores.count; i++) {
            Score rule = table->result.scores.items[i];
            rule.other_column = report->is_schema ? psprintf("%s: ", table->name) : "";
            if (strcmp(rule.metric, "rule_error") == 0)
                rules = lappend(rules, duplicate(&rule, 1, sizeof rule));
        }
    }
    if (rules == NIL)
        return;
    list_sort(rules, compare_values);
    put(report->page,
        "<table><tr><th>Rule that the real rows obey</th><th class=\"number\">Further "
        "synthetic rows that break it</th></tr>");
    for (int i = 0; i < Min(list_length(rules), MOST_LISTED_RULES); i++) {
        const Score *rule = list_nth(rules, i);
        put(report->page, "<tr><td>%s%s</td><td class=\"number\">%s</td></tr>",
            escaped(rule->other_column), escaped(rule->column),
            pill((Verdict){verdict_on(rule->value).css_class, as_percent(rule->value)}));
    }
    put(report->page, "</table>");
    if (list_length(rules) > MOST_LISTED_RULES)
        put(report->page,
            "<p class=\"soft\"><code>dpsynth_evaluate</code> lists %d more, which are kept "
            "better.</p>",
            list_length(rules) - MOST_LISTED_RULES);
}

void put_rules(const Report *report)
{
    if (!report->tables[report->models.named].has_synthetic)
        return;
    open_section(report->page, "rules", "Rules", NULL);
    put_kept_rules(report);
    put_source_rules(report);
    close_section(report->page);
}
