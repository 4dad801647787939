#include "pg/introspect/builder.h"

#include "optimizer/optimizer.h"
#include "utils/ruleutils.h"

#include "base/common.h"
#include "pg/expr/inline.h"
#include "pg/types/allowed.h"
#include "pg/util/pinned.h"

char *row_sql(const SchemaBuilder *builder, Node *tree)
{
    tree = copyObjectImpl(tree);
    ListCell *cell;
    foreach(cell, pull_var_clause(tree, 0)) {
        Var *variable = lfirst(cell);
        variable->varattno = variable->varattnosyn =
            builder->columns[variable->varattno - 1].attribute;
    }
    int level = pin_settings_for_sql(builder->schema->time_zone);
    List *context = deparse_context_for(RelationGetRelationName(builder->relation),
                                        RelationGetRelid(builder->relation));
    char *sql = deparse_expression(tree, context, false, false);
    unpin_settings(level);
    return sql;
}

Node *prepare_tree(Node *tree)
{
    return freeze_clock(inline_functions(tree));
}

bool admit_tree(SchemaBuilder *builder, Node *tree, const char *owner)
{
    const char *part = forbidden_part(tree);
    if (!part)
        return true;
    builder->omitted =
        list_append_unique(builder->omitted, makeString(psprintf("%s uses %s", owner, part)));
    return false;
}

Expression *builder_check(const SchemaBuilder *builder, int position)
{
    return list_nth(builder->checks, position);
}

static bool would_change_real_values(SchemaBuilder *builder, int column, const Expression *check)
{
    builder->row->nulls[column] = true;
    return is_number(&builder->row->types[column].number) || !check_holds(builder->row, check);
}

void add_check(SchemaBuilder *builder, const char *name, Node *tree, bool real_rows_pass)
{
    Schema *schema = builder->schema;
    if (schema->check_count == MAX_CONSTRAINTS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a model can hold at most %d checks", MAX_CONSTRAINTS));
    /* From its text, as sampling will compile it. */
    char *sql = row_sql(builder, tree);
    Expression *check = compile_condition(builder->row, sql, name);
    if (!check)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("constraint \"%s\" cannot be stored as SQL", name));
    int column;
    if (bms_get_singleton_member(check->columns, &column) &&
        (real_rows_pass || !would_change_real_values(builder, column, check)))
        builder->columns[column].own_checks =
            lappend_int(builder->columns[column].own_checks, schema->check_count);
    builder->checks = lappend(builder->checks, check);
    REALLOCATE(schema->checks, schema->check_count + 1);
    schema->checks[schema->check_count++] = (ColumnCheck){pstrdup(name), sql};
}

bool passes_own_checks(SchemaBuilder *builder, int column, Datum value)
{
    builder->row->values[column] = value;
    builder->row->nulls[column] = false;
    ListCell *position;
    foreach(position, builder->columns[column].own_checks)
        if (!check_holds(builder->row, builder_check(builder, lfirst_int(position))))
            return false;
    return true;
}
