#include "pg/generate/rules.h"

#include "utils/memutils.h"

#include "base/common.h"
#include "pg/expr/inline.h"
#include "pg/transforms/bins.h"
#include "pg/types/domains.h"

/* Filters come first, so that a draw that misses one does not count as breaking a constraint. */
void add_rule(Rules *rules, Rule rule)
{
    rule.columns = rule.column ? rule.column->sources : NULL;
    if (rule.expression)
        rule.columns = trace_sources(rules->decoder, rule.expression->columns);
    Rule *copy = duplicate(&rule, 1, sizeof rule);
    rules->list = rule.kind == RULE_FILTER ? lcons(copy, rules->list) : lappend(rules->list, copy);
}

static bool numbers_are_in_bounds(const Domain *domain, const Feature *bounds)
{
    FOR_EACH_BIN(bin, domain)
        if (bin->kind == BIN_NUMBERS && !(bin->low >= bounds->min && bin->high <= bounds->max))
            return false;
    return true;
}

/* In training, PostgreSQL judged every label of such a column, or both ends of its range. */
static bool is_settled(const Decoder *decoder, const ColumnCheck *check,
                       const Expression *expression)
{
    int index;
    if (!check->in_bounds || !bms_get_singleton_member(expression->columns, &index))
        return false;
    const Column *column = decoder->columns[index].column;
    if (!column_is_plain(column))
        return false;
    if (column->bounds.kind == FEATURE_NUMBER)
        return numbers_are_in_bounds(domain_of(&decoder->columns[index], 0), &column->bounds);
    return column->bounds.exhaustive && !column->assumed_public;
}

static void add_checks(Rules *rules)
{
    const Decoder *decoder = rules->decoder;
    const Schema *schema = &decoder->model->schema;
    for (const ColumnCheck *check = schema->checks; check < schema->checks + schema->check_count;
         check++) {
        check_cancel();
        Expression *expression = compile_condition(decoder->row, check->expression, check->name);
        if (expression && !is_settled(decoder, check, expression))
            add_rule(rules, (Rule){RULE_CHECK, check->name, .expression = expression,
                                   .in_bounds = check->in_bounds});
    }
}

static bool has_check(const Rules *rules, const Expression *expression)
{
    ListCell *cell;
    foreach(cell, rules->list) {
        const Rule *rule = lfirst(cell);
        if (rule->kind == RULE_CHECK && equal(rule->expression->tree, expression->tree))
            return true;
    }
    return false;
}

/* PostgreSQL trusts a value of a domain, whose constraints may have changed since training. */
static void add_domain_checks(Rules *rules, int index)
{
    const Row *row = rules->decoder->row;
    Var *value = column_variable(row, index);
    ListCell *cell, *part;
    foreach(cell, domain_checks(value->vartype, value)) {
        const DomainCheck *check = lfirst(cell);
        foreach(part, conjuncts_of(inline_functions(check->tree))) {
            Expression *expression = compile_expression(row, lfirst(part));
            if (expression && !has_check(rules, expression))
                add_rule(rules, (Rule){RULE_CHECK, check->name, .expression = expression});
        }
    }
}

Rules *rules_open(Decoder *decoder)
{
    const Schema *schema = &decoder->model->schema;
    Rules *rules = ALLOCATE(Rules, 1);
    rules->decoder = decoder;
    rules->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth trial row", ALLOCSET_DEFAULT_SIZES);
    add_checks(rules);
    for (int i = 0; i < schema_width(schema); i++) {
        ColumnDecoder *column = &decoder->columns[i];
        if (i < schema->column_count)
            add_domain_checks(rules, i);
        if (column->may_fail)
            add_rule(rules, (Rule){RULE_COLUMN, column->column->name, .column = column});
    }
    return rules;
}

Bitmapset *judged_columns(const Rules *rules)
{
    Bitmapset *columns = NULL;
    ListCell *rule;
    foreach(rule, rules->list)
        columns = bms_add_members(columns, ((Rule *)lfirst(rule))->columns);
    return columns;
}

bool rule_holds(Decoder *decoder, const Rule *rule)
{
    switch (rule->kind) {
    case RULE_COLUMN:
        return rule->column->is_valid;
    case RULE_FILTER:
        if (rule->filter->holds)
            return rule->filter->holds(rule->filter);
        return filter_allows(rule->filter, decoded_value(rule->column),
                             decoded_is_null(rule->column));
    default:
        return decoder->ordinal < rule->first_ordinal ||
               check_holds(decoder->row, rule->expression);
    }
}

void refuse_rule(const Rule *rule)
{
    const char *hint =
        "Check that the constraints, and any conditions in \"given\", can hold together.";
    if (rule->kind == RULE_FILTER)
        refuse_given();
    if (rule->kind == RULE_COLUMN)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("could not make a valid value for column \"%s\"", rule->name),
                errhint("%s", hint));
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("could not make a row that meets constraint \"%s\"", rule->name),
            errhint("%s", hint));
}
