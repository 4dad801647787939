#include "pg/report/wording.h"

#include <float.h>

#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "pg/report/charts.h"

static const char *const CALENDAR_FIELDS[] = {[CUT_WEEKDAY] = "isodow",
                                              [CUT_HOUR] = "hour",
                                              [CUT_MINUTE] = "minute",
                                              [CUT_DAY] = "day",
                                              [CUT_MONTH] = "month"};

static const char *grouping_title(const ComparedQuery *query, const Dimension *dimension)
{
    const char *name = query->variables[dimension->column].name;
    if (dimension->cut == CUT_VALUES && dimension->counts_only)
        return psprintf("exact %s", name);
    if (dimension->cut == CUT_VALUES || dimension->cut == CUT_RANGES)
        return name;
    return psprintf("%s of %s",
                    dimension->cut == CUT_WEEKDAY ? "weekday" : CALENDAR_FIELDS[dimension->cut],
                    name);
}

const char *question_title(const ComparedQuery *query, const Answer *answer)
{
    if (answer->rule && answer->rule->form == RULE_KNOWN)
        return psprintf("Made-up values in %s", query->variables[answer->rule->columns[0]].name);
    if (answer->rule)
        return psprintf("The rule %s", rule_name(answer->rule, query->variables));
    const char *by = grouping_title(query, answer->by);
    if (answer->kind == QUESTION_TOTAL && answer->measure != COUNT_ROWS)
        return psprintf("Sum of %s by %s", query->variables[answer->measure].name,
                        answer->measure == answer->by->column ? "its own size" : by);
    if (answer->across)
        return psprintf("Rows by %s and %s", by, grouping_title(query, answer->across));
    return psprintf(answer->kind == QUESTION_TOTAL ? "Rows by %s" : "Spread of %s", by);
}

static const char *value_label(const ComparedQuery *query, const Dimension *dimension, int rank)
{
    if (dimension->values.counts[rank] < FEWEST_TO_NAME)
        return "(a rare value)";
    const char *label =
        cell_label(query->readings[dimension->column], cell_of_bits(dimension->values.keys[rank]));
    return label ? label : "(unnamed)";
}

const char *group_label(const ComparedQuery *query, const Dimension *dimension, int group)
{
    static const char *const WEEKDAYS[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    Numbers edges = dimension->edges;
    if (group == NULL_GROUP)
        return "NULL";
    switch (dimension->cut) {
    case CUT_VALUES:
        return group == OTHERS_GROUP ? "(others)"
                                     : value_label(query, dimension, group - OTHERS_GROUP - 1);
    case CUT_RANGES:
        if (edges.count == 0)
            return "not NULL";
        return psprintf("%s %s", group > edges.count ? ">" : "<=",
                        as_quantity(edges.values[Min(group, edges.count) - 1],
                                    query->variables[dimension->column].quantity,
                                    edges.values[edges.count - 1] - edges.values[0]));
    case CUT_WEEKDAY:
        return WEEKDAYS[group - 1];
    case CUT_HOUR:
        return psprintf("%d h", group - 1);
    default:
        return psprintf("%d", group - (dimension->cut == CUT_MINUTE));
    }
}

static bool is_history(const ComparedQuery *query)
{
    return query->variables[query->columns - 1].origin == ORIGIN_POSITION;
}

/* A history's window functions are worked out in a subquery, under the variables' names. */
static const char *column_sql(const ComparedQuery *query, int column)
{
    const char *sql = is_history(query) ? quote_identifier(query->variables[column].name)
                                        : list_nth(query->expressions[REAL], column);
    return query->readings[column].is_zoned ? psprintf("(%s AT TIME ZONE 'UTC')", sql) : sql;
}

static const char *from_sql(const ComparedQuery *query, const Answer *answer)
{
    int columns[3], count = answer_columns(answer, columns), position = query->columns - 1;
    if (!is_history(query))
        return from_sql_for(query, columns, count);
    StringInfo sql = makeStringInfo();
    appendStringInfoString(sql, "(SELECT");
    for (int i = 0; i <= count; i++) {
        int column = i < count ? columns[i] : position;
        if (i == count || column != position)
            appendStringInfo(sql, " %s AS %s%s", (char *)list_nth(query->expressions[REAL], column),
                             quote_identifier(query->variables[column].name),
                             i < count ? ",\n   " : "");
    }
    appendStringInfo(sql, "\nFROM %s) AS history", query->from[REAL]->data);
    if (!answer->rule)
        appendStringInfo(sql, "\nWHERE %s > 1", column_sql(query, position));
    return sql->data;
}

static const char *edge_sql(double edge, ColumnReading reading)
{
    if (isinf(edge))
        return edge < 0 ? "-Infinity" : "Infinity";
    if (reading.quantity == QUANTITY_DATE)
        return DatumGetCString(DirectFunctionCall1(date_out, DateADTGetDatum((DateADT)edge)));
    if (reading.quantity != QUANTITY_TIMESTAMP)
        return psprintf("%.*g", reading.single_precision ? FLT_DIG : DBL_DIG, edge);
    double microseconds = Min(rint(edge * USECS_PER_SEC), (double)(END_TIMESTAMP - USECS_PER_DAY));
    return DatumGetCString(
        DirectFunctionCall1(timestamp_out, TimestampGetDatum((int64)microseconds)));
}

/* The upper edge of the value's range. */
static const char *range_sql(const char *value, Numbers edges, ColumnReading reading)
{
    StringInfo list = makeStringInfo();
    for (int edge = 0; edge < edges.count; edge++)
        appendStringInfo(list, "%s, ", edge_sql(edges.values[edge], reading));
    const char *type = reading.quantity == QUANTITY_DATE        ? "date"
                       : reading.quantity == QUANTITY_TIMESTAMP ? "timestamp"
                                                                : "numeric";
    if (reading.quantity == QUANTITY_NUMBER)
        value = psprintf("%s::numeric", value);
    else if (!is_on_calendar(reading.quantity))
        value = psprintf("extract(epoch FROM %s)", value);
    return psprintf(
        "(SELECT min(up_to) FROM unnest('{%sInfinity}'::%s[]) AS up_to\n    WHERE up_to >= %s)",
        list->data, type, value);
}

static const char *group_sql(const ComparedQuery *query, const Dimension *dimension)
{
    const char *value = column_sql(query, dimension->column);
    ColumnReading reading = query->readings[dimension->column];
    if (dimension->cut == CUT_RANGES)
        return range_sql(value, dimension->edges, reading);
    if (dimension->cut != CUT_VALUES)
        return psprintf("extract(%s FROM %s)", CALENDAR_FIELDS[dimension->cut], value);
    /* Not every type can be grouped by. */
    return reading.quantity == QUANTITY_NONE ? psprintf("%s::text", value) : value;
}

static const char *condition_sql(const ComparedQuery *query, const Rule *rule)
{
    const char *a = column_sql(query, rule->columns[0]), *b = column_sql(query, rule->columns[1]),
               *c = column_sql(query, rule->columns[2]);
    Variable result = query->variables[rule->columns[0]];
    if (is_amount(result) && rule->form == RULE_ORDER)
        return psprintf("%s::numeric <= %s::numeric", a, b);
    if (is_amount(result))
        return psprintf("abs(%s::numeric - (%s::numeric%s))\n    <= %g + %g * abs(%s::numeric)", a,
                        b,
                        rule->form == RULE_EQUAL
                            ? ""
                            : psprintf(" %c %s::numeric", rule->form == RULE_SUM ? '+' : '*', c),
                        RULE_TOLERANCE, RULE_RELATIVE_TOLERANCE, a);
    if (!result.is_number)
        return psprintf("%s::text = %s::text", a, b);
    if (rule->form != RULE_SUM)
        return psprintf("%s %s %s", a, rule->form == RULE_ORDER ? "<=" : "=", b);
    if (!is_amount(query->variables[rule->columns[2]]))
        return psprintf("%s = %s + %s", a, b, c);
    return psprintf("%s = %s + %s * interval '%g seconds'", a, b, c, rule->factor);
}

static const char *lookup_sql(const ComparedQuery *query, const Rule *rule)
{
    const char *value = column_sql(query, rule->columns[0]);
    const char *key = column_sql(query, rule->columns[1]);
    if (rule->column_count == 3)
        key = psprintf("%s, %s", key, column_sql(query, rule->columns[2]));
    return psprintf("SELECT sum(commonest) / sum(total) AS share\n"
                    "FROM (SELECT max(n) AS commonest, sum(n) AS total\n"
                    "    FROM (SELECT ROW(%s)::text AS key, count(*) AS n FROM %s\n"
                    "        WHERE (%s, %s) IS NOT NULL GROUP BY 1, %s::text) AS pairs\n"
                    "    GROUP BY key) AS keys",
                    key, query->from[REAL]->data, key, value, value);
}

const char *question_sql(const ComparedQuery *query, const Answer *answer)
{
    if (answer->rule && answer->rule->form == RULE_KNOWN)
        return psprintf("SELECT avg((%1$s::text IN (\n"
                        "    SELECT %1$s::text FROM %2$s -- always the source\n"
                        "    WHERE %1$s IS NOT NULL))::int) AS share\nFROM %2$s",
                        column_sql(query, answer->rule->columns[0]), query->from[REAL]->data);
    if (answer->rule && answer->rule->form == RULE_LOOKUP)
        return lookup_sql(query, answer->rule);
    const char *from = from_sql(query, answer);
    if (answer->rule)
        return psprintf("SELECT avg((%s)::int) AS share\nFROM %s",
                        condition_sql(query, answer->rule), from);
    const char *groups = group_sql(query, answer->by), *places = answer->across ? "1, 2" : "1";
    if (answer->across)
        groups = psprintf("%s,\n  %s", groups, group_sql(query, answer->across));
    const char *aggregate =
        answer->kind != QUESTION_TOTAL  ? "count(*) / sum(count(*)) OVER () AS share"
        : answer->measure == COUNT_ROWS ? "count(*)"
                                        : psprintf("sum(%s)", column_sql(query, answer->measure));
    return psprintf("SELECT %s,\n  %s\nFROM %s\nGROUP BY %s ORDER BY %s", groups, aggregate, from,
                    places, places);
}

static const char *rare_values_remedy(const ComparedQuery *query, int column)
{
    return psprintf("Some values of <b>%s</b> are too rare to be released. If they are no secret, "
                    "list them in its <code>categories</code> option. Otherwise raise &epsilon;, "
                    "or <code>skip</code> it.",
                    escaped(query->variables[column].name));
}

static const char *rule_remedy(const ComparedQuery *query, const Rule *rule)
{
    if (query->variables[query->columns - 1].origin != ORIGIN_OWN)
        return "Training did not keep this rule across rows. A larger &epsilon; helps to find it. "
               "Or materialize the tables, and work the column out again with an UPDATE.";
    if (rule->form == RULE_KNOWN)
        return rare_values_remedy(query, rule->columns[0]);
    if (rule->form == RULE_LOOKUP)
        return "Only combinations that many people share can be released. Raise &epsilon;, or move "
               "the columns to a table of their own and declare it <code>public</code>.";
    if (rule->form == RULE_ORDER)
        return "State the rule in the <code>constraints</code> option, and no row will break it.";
    return "Leave the derived column out of the training and work it out in a view on the model, "
           "or raise &epsilon; so that training finds the rule.";
}

/* The share of the error that lies in groups which have no synthetic row. */
static double share_in_lost_groups(const Answer *answer)
{
    double lost = 0, all = 0;
    for (int group = 0; group < answer->size; group++) {
        double gap = fabs(answer->figures[REAL][group] - answer->figures[SYNTHETIC][group]);
        all += gap;
        lost += answer->figures[SYNTHETIC][group] == 0 ? gap : 0;
    }
    return lost / all;
}

static const char LARGE_VALUES_REMEDY[] =
    "The largest values, and the people with the most rows, are too rare to be kept. Give the "
    "summed column a <code>min</code> and <code>max</code>, or raise &epsilon;.";

/* Whether most of a sum's error is a shortfall in the highest range. */
static bool lacks_its_top(const Answer *answer)
{
    if (answer->kind != QUESTION_TOTAL || answer->measure == COUNT_ROWS ||
        answer->by->cut != CUT_RANGES)
        return false;
    double all = 0, last = 0;
    for (int group = 0; group < answer->size; group++) {
        last = answer->figures[REAL][group] - answer->figures[SYNTHETIC][group];
        all += fabs(last);
    }
    return last > all / 2;
}

/* NULL unless the grand total is off by as much as its groups. */
static const char *grand_total_remedy(const Answer *answer)
{
    double totals[SIDES] = {0};
    for (Side side = REAL; side < SIDES; side++)
        for (int group = 0; group < answer->size; group++)
            totals[side] += answer->figures[side][group];
    double change = totals[SYNTHETIC] / totals[REAL] - 1;
    if (!isfinite(change) || fabs(change) < answer->error / 2)
        return NULL;
    return psprintf(
        "The grand total is %s too %s. %s", as_percent(fabs(change)), change < 0 ? "low" : "high",
        answer->measure == COUNT_ROWS
            ? "Train again if the source has changed. If some people have many rows, raise "
              "<code>max_rows_per_unit</code>."
            : LARGE_VALUES_REMEDY);
}

const char *remedy(const ComparedQuery *query, const Answer *answer)
{
    if (answer->rule)
        return rule_remedy(query, answer->rule);
    if (answer->chance > answer->error / 2)
        return psprintf("Few rows decide this answer, and other real rows would be %s off too. No "
                        "setting mends that: ask about larger groups%s.",
                        as_percent(answer->chance),
                        answer->kind == QUESTION_TOTAL && answer->measure != COUNT_ROWS
                            ? ", or cap the largest values"
                            : "");
    if (answer->by->cut == CUT_VALUES && share_in_lost_groups(answer) > 0.25)
        return rare_values_remedy(query, answer->by->column);
    const char *grand = answer->kind == QUESTION_TOTAL ? grand_total_remedy(answer) : NULL;
    if (grand)
        return grand;
    if (lacks_its_top(answer))
        return LARGE_VALUES_REMEDY;
    if (answer->kind == QUESTION_FANOUT)
        return "Few parents have many children, and noise hides them. Raise &epsilon;.";
    if (answer->kind == QUESTION_HISTORY)
        return "Rows follow one another more closely than the model has learnt. Raise &epsilon;, "
               "or <code>skip</code> the tables and columns that nobody needs.";
    if (answer->by->cut > CUT_RANGES && !answer->across)
        return "The pattern of the calendar is blurred. Raise &epsilon;, or train on a view in "
               "which this part of the date is a column of its own.";
    bool is_of_one_column =
        !answer->across && (answer->measure == COUNT_ROWS || answer->measure == answer->by->column);
    if (is_of_one_column && query->variables[answer->by->column].origin == ORIGIN_OWN)
        return "The column&rsquo;s own values are blurred. List them in its "
               "<code>categories</code> option or give its <code>min</code> and <code>max</code>, "
               "if those are no secret. "
               "Otherwise raise &epsilon;.";
    return "Too little of the budget went to these columns together. Name one of them as the "
           "<code>target</code>, leave out columns that nobody needs, or raise &epsilon;.";
}
