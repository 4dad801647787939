/* Gathers the table's checks, its domains', the user's, and the generated columns, as SQL. */
#include "pg/introspect/draft.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/ruleutils.h"

#include "base/common.h"
#include "pg/expr/trust.h"

char *source_sql(const Draft *draft, Node *tree)
{
    SandboxExit exit = enter_sandbox((Sandbox){GetUserId(), draft->schema->time_zone});
    List *context = deparse_context_for(RelationGetRelationName(draft->relation),
                                        RelationGetRelid(draft->relation));
    char *sql = deparse_expression(tree, context, false, false);
    leave_sandbox(exit);
    return sql;
}

char *row_sql(const Draft *draft, Node *tree)
{
    tree = copyObjectImpl(tree);
    ListCell *cell;
    foreach(cell, pull_var_clause(tree, 0)) {
        Var *variable = lfirst(cell);
        variable->varattno = variable->varattnosyn =
            draft->columns[variable->varattno - 1].attribute;
    }
    return source_sql(draft, tree);
}

Expression *draft_check(const Draft *draft, int position)
{
    return list_nth(draft->checks, position);
}

void add_check(Draft *draft, const char *name, char *sql)
{
    Schema *schema = draft->schema;
    if (schema->check_count == MAX_CONSTRAINTS)
        fail(FAULT_LIMIT_EXCEEDED, NULL, "a model can hold at most %d checks", MAX_CONSTRAINTS);
    Expression *check = compile_condition(draft->row, sql, name);
    int column;
    if (bms_get_singleton_member(check->columns, &column))
        draft->columns[column].own_checks =
            lappend_int(draft->columns[column].own_checks, schema->check_count);
    draft->checks = lappend(draft->checks, check);
    REALLOCATE(schema->checks, schema->check_count + 1);
    schema->checks[schema->check_count++] = (ColumnCheck){pstrdup(name), sql};
}

bool passes_own_checks(Draft *draft, int column, Datum value)
{
    draft->row->values[column] = value;
    draft->row->nulls[column] = false;
    ListCell *position;
    foreach(position, draft->columns[column].own_checks)
        if (!check_holds(draft->row, draft_check(draft, lfirst_int(position))))
            return false;
    return true;
}

static void add_constraint(Draft *draft, const char *name, Node *tree, Oid author)
{
    check_author(tree, author, name);
    ListCell *cell;
    foreach(cell, pull_var_clause(tree, 0))
        if (lfirst_node(Var, cell)->varattno <= 0)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("constraint \"%s\" refers to a system column or the whole row", name),
                    errhint("Train on a view or a copy that lacks the constraint."));
    foreach(cell, conjuncts_of(freeze_clock(tree)))
        add_check(draft, name, source_sql(draft, lfirst(cell)));
}

static void add_column_constraints(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    DraftColumn *facts = &draft->columns[index];
    const ColumnType *type = &draft->row->types[index];
    Var *value = makeVar(1, facts->attribute, type->oid, type->typmod, type->collation, 0);
    ListCell *cell;
    foreach(cell, domain_checks(type->oid, value)) {
        const DomainCheck *check = lfirst(cell);
        add_constraint(draft, check->name, check->tree, check->author);
    }

    if (TupleDescAttr(RelationGetDescr(draft->relation), facts->attribute - 1)->attgenerated) {
        Node *tree = build_column_default(draft->relation, facts->attribute);
        column->expression = source_sql(draft, strip_implicit_coercions(tree));
        treat(column, TREATMENT_COMPUTED, "it is a generated column");
        facts->is_generated = true;
        facts->computed = compile_computed(draft->row, index);
    }
}

/* As CHECK would read it in this session. */
static Node *parse_user_constraint(Relation relation, const char *sql)
{
    ParseState *parser = make_parsestate(NULL);
    addNSItemToQuery(
        parser, addRangeTableEntryForRelation(parser, relation, AccessShareLock, NULL, false, true),
        true, true, true);
    Node *tree = transformExpr(parser, parse_raw_expression(sql), EXPR_KIND_CHECK_CONSTRAINT);
    tree = coerce_to_boolean(parser, tree, "CHECK");
    assign_expr_collations(parser, tree);
    return tree;
}

/* Positions in errors would be taken to count from the start of the user's statement. */
static void locate_error_in_constraint(void *sql)
{
    if (geterrposition() > 0) {
        internalerrposition(geterrposition());
        internalerrquery(sql);
        errposition(0);
    }
    errcontext("option \"constraints\": %s", (char *)sql);
}

void read_constraints(Draft *draft)
{
    const TupleConstr *constraints = RelationGetDescr(draft->relation)->constr;
    for (int i = 0; constraints && i < constraints->num_check; i++)
        add_constraint(draft, constraints->check[i].ccname,
                       stringToNode(constraints->check[i].ccbin),
                       draft->relation->rd_rel->relowner);

    for (int i = 0; i < draft->schema->column_count; i++)
        add_column_constraints(draft, i);

    for (int i = 0; i < draft->options->constraints.count; i++) {
        char *sql = draft->options->constraints.items[i];
        ErrorContextCallback context = {error_context_stack, locate_error_in_constraint, sql};
        error_context_stack = &context;
        add_constraint(draft, sql, parse_user_constraint(draft->relation, sql), GetUserId());
        error_context_stack = context.previous;
    }
}
