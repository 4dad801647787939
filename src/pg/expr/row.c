#include "pg/expr/row.h"

#include "catalog/namespace.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"

#include "base/common.h"
#include "base/suggest.h"
#include "pg/expr/trust.h"

Row *row_open(const Schema *schema, ColumnType *types, Oid owner)
{
    TupleDesc description = CreateTemplateTupleDesc(schema->column_count);
    for (int i = 0; i < schema->column_count; i++)
        TupleDescInitEntry(description, i + 1, NULL, types[i].oid, types[i].typmod, 0);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
    ExecStoreAllNullTuple(slot);

    Row *row = ALLOCATE(Row, 1);
    *row = (Row){schema,
                 types,
                 owner,
                 false,
                 slot->tts_values,
                 slot->tts_isnull,
                 CreateStandaloneExprContext()};
    row->context->ecxt_scantuple = slot;
    return row;
}

int find_column(const Schema *schema, const char *name)
{
    for (int i = 0; i < schema->column_count; i++)
        if (strcmp(schema->columns[i].name, name) == 0)
            return i;
    const char **names = ALLOCATE(const char *, schema->column_count);
    for (int i = 0; i < schema->column_count; i++)
        names[i] = schema->columns[i].name;
    char *hint = suggest_name(name, names, schema->column_count);
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("column \"%s\" does not exist", name),
            hint ? errhint("%s", hint) : 0);
}

Node *parse_raw_expression(const char *sql)
{
    RawStmt *statement = linitial(raw_parser(sql, RAW_PARSE_PLPGSQL_EXPR));
    SelectStmt *select = castNode(SelectStmt, statement->stmt);
    SelectStmt *bare = makeNode(SelectStmt);
    bare->targetList = select->targetList;
    if (list_length(select->targetList) != 1 || !equal(select, bare))
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("\"%s\" is not one expression", sql),
                errhint("Write it as inside CHECK (...)."));
    return linitial_node(ResTarget, select->targetList)->val;
}

static Node *resolve_column(ParseState *parser, ColumnRef *reference)
{
    Row *row = parser->p_ref_hook_state;
    int column = find_column(row->schema, NameListToString(reference->fields));
    const ColumnType *type = &row->types[column];
    return (Node *)makeVar(1, column + 1, type->oid, type->typmod, type->collation, 0);
}

/* Parsing runs the input functions of literals, and so the checks of any domains inside them. */
Node *parse_expression(Row *row, const char *sql, const char *name)
{
    SandboxExit exit = enter_sandbox((Sandbox){row->owner, row->schema->time_zone});
    Node *raw = parse_raw_expression(sql);
    SandboxExit inner = enter_sandbox((Sandbox){parsing_role(row, raw, name)});
    ParseState *parser = make_parsestate(NULL);
    parser->p_pre_columnref_hook = resolve_column;
    parser->p_ref_hook_state = row;
    Node *tree = transformExpr(parser, raw, EXPR_KIND_CHECK_CONSTRAINT);
    assign_expr_collations(parser, tree);
    leave_sandbox(inner);
    leave_sandbox(exit);
    return tree;
}

Node *cast_expression(Node *tree, Oid type, int32 typmod)
{
    if (exprType(tree) == UNKNOWNOID)
        return NULL;
    return coerce_to_target_type(NULL, tree, exprType(tree), type, typmod, COERCION_ASSIGNMENT,
                                 COERCE_IMPLICIT_CAST, -1);
}

/* Planning evaluates the constant parts, so it too happens in the sandbox. */
Expression *compile_expression(Row *row, Node *tree, const char *name)
{
    Expression *expression = ALLOCATE(Expression, 1);
    *expression =
        (Expression){.columns = columns_in(tree), .sandbox = sandbox_for(row, tree, name)};
    SandboxExit exit = enter_sandbox(expression->sandbox);
    expression->tree = (Node *)expression_planner((Expr *)tree);
    expression->state = ExecInitExpr((Expr *)expression->tree, NULL);
    leave_sandbox(exit);
    return expression;
}

static Expression *compile_as(Row *row, const char *sql, const char *name, Oid type, int32 typmod)
{
    Node *tree = cast_expression(parse_expression(row, sql, name), type, typmod);
    if (!tree)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the expression of \"%s\" is not of type %s", name, format_type_be(type)));
    return compile_expression(row, tree, name);
}

Expression *compile_condition(Row *row, const char *sql, const char *name)
{
    return compile_as(row, sql, name, BOOLOID, -1);
}

Expression *compile_computed(Row *row, int column)
{
    const Column *computed = &row->schema->columns[column];
    return compile_as(row, computed->expression, computed->name, row->types[column].base,
                      row->types[column].base_typmod);
}

typedef struct Evaluation {
    Row *row;
    ExprState *state;
    Datum value;
    bool is_null;
} Evaluation;

static void run_evaluation(void *argument)
{
    Evaluation *evaluation = argument;
    evaluation->value =
        ExecEvalExpr(evaluation->state, evaluation->row->context, &evaluation->is_null);
}

bool evaluate(Row *row, const Expression *expression, Datum *value, bool *is_null)
{
    Evaluation evaluation = {row, expression->state};
    bool succeeded = attempt_in(expression->sandbox, run_evaluation, &evaluation);
    *value = evaluation.value;
    *is_null = evaluation.is_null || !succeeded;
    return succeeded;
}

bool check_holds(Row *row, const Expression *check)
{
    Datum value;
    bool is_null;
    return evaluate(row, check, &value, &is_null) && (is_null || DatumGetBool(value));
}
