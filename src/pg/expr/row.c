#include "pg/expr/row.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "base/suggest.h"
#include "pg/expr/inline.h"
#include "pg/types/allowed.h"
#include "pg/util/attempt.h"
#include "pg/util/pinned.h"
#include "pg/util/query.h"

Row *row_open(const Schema *schema, ColumnType *types, Oid owner)
{
    TupleDesc description = CreateTemplateTupleDesc(schema_width(schema));
    for (int i = 0; i < schema_width(schema); i++)
        TupleDescInitEntry(description, i + 1, NULL, types[i].oid, types[i].typmod, 0);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
    ExecStoreAllNullTuple(slot);

    Row *row = ALLOCATE(Row, 1);
    *row = (Row){
        schema, types, owner, slot->tts_values, slot->tts_isnull, CreateStandaloneExprContext()};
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

Var *column_variable(const Row *row, int column)
{
    const ColumnType *type = &row->types[column];
    return makeVar(1, column + 1, type->oid, type->typmod, type->collation, 0);
}

static Node *resolve_column(const void *context, Node *reference)
{
    const Row *row = context;
    if (!IsA(reference, ColumnRef))
        return NULL;
    const char *name = NameListToString(castNode(ColumnRef, reference)->fields);
    return (Node *)column_variable(row, find_column(row->schema, name));
}

Scope row_scope(const Row *row)
{
    List *renames = NIL;
    for (int i = 0; i < row->schema->column_count; i++)
        renames = list_concat(renames, row->types[i].enum_renames);
    return (Scope){resolve_column, row, renames};
}

/* Whoever samples may lack USAGE on the schema of a type or operator that the SQL names. */
Node *parse_expression(const Row *row, const char *sql)
{
    SavedRole saved = become_role(row->owner);
    int level = pin_settings_in_zone(row->schema->time_zone);
    Node *tree = inline_functions(parse_in_scope(sql, row_scope(row)));
    unpin_settings(level);
    restore_role(saved);
    return tree;
}

/* The arithmetic and comparison of times need only the zone, unlike their printing and parsing. */
static bool function_needs_settings(Oid function, void *unused)
{
    if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
        return false;
    Oid *arguments;
    int count;
    Oid result = get_func_signature(function, &arguments, &count);
    bool is_about_time = TypeCategory(result) == TYPCATEGORY_DATETIME;
    for (int i = 0; i < count; i++)
        is_about_time |= TypeCategory(arguments[i]) == TYPCATEGORY_DATETIME;
    return !is_about_time || result == CSTRINGOID || arguments[0] == CSTRINGOID ||
           strncmp(get_func_name(function), "to_", 3) == 0;
}

static bool needs_settings(Node *node, void *unused)
{
    return node && (IsA(node, CoerceViaIO) || IsA(node, XmlExpr) ||
                    check_functions_in_node(node, function_needs_settings, NULL) ||
                    expression_tree_walker(node, needs_settings, NULL));
}

Expression *compile_expression(const Row *row, Node *tree)
{
    if (forbidden_part(tree))
        return NULL;
    Expression *expression = ALLOCATE(Expression, 1);
    int level = pin_settings_in_zone(row->schema->time_zone);
    Node *planned = (Node *)expression_planner((Expr *)tree);
    *expression = (Expression){planned, columns_in(tree), ExecInitExpr((Expr *)planned, NULL),
                               may_raise(planned), needs_settings(planned, NULL)};
    if (!expression->needs_settings && contain_mutable_functions(planned))
        expression->zone = session_timezone;
    unpin_settings(level);
    return expression;
}

static Expression *compile_as(const Row *row, const char *sql, const char *name, Oid type,
                              int32 typmod)
{
    Node *tree = cast_expression(parse_expression(row, sql), type, typmod);
    if (!tree)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the expression of \"%s\" is not of type %s", name, format_type_be(type)));
    return compile_expression(row, tree);
}

Expression *compile_condition(const Row *row, const char *sql, const char *name)
{
    return compile_as(row, sql, name, BOOLOID, -1);
}

Expression *compile_computed(const Row *row, int column, const char *sql)
{
    return compile_as(row, sql, row->schema->columns[column].name, row->types[column].base,
                      row->types[column].base_typmod);
}

typedef struct Evaluation {
    Row *row;
    const Expression *expression;
    Datum value;
    bool is_null;
} Evaluation;

static void run(Evaluation *evaluation)
{
    evaluation->value =
        ExecEvalExpr(evaluation->expression->state, evaluation->row->context, &evaluation->is_null);
}

static void run_in_zone(void *argument)
{
    Evaluation *evaluation = argument;
    if (!evaluation->expression->zone) {
        run(evaluation);
        return;
    }
    pg_tz *session_zone = session_timezone;
    PG_TRY();
    {
        session_timezone = evaluation->expression->zone;
        run(evaluation);
    }
    PG_FINALLY();
    {
        session_timezone = session_zone;
    }
    PG_END_TRY();
}

bool evaluate(Row *row, const Expression *expression, Datum *value, bool *is_null)
{
    Evaluation evaluation = {row, expression};
    int level = expression->needs_settings ? pin_settings_in_zone(row->schema->time_zone) : 0;
    bool succeeded = true;
    row->is_evaluating = true;
    if (expression->may_raise && !row->passes_errors_on)
        succeeded = attempt(run_in_zone, &evaluation);
    else
        run_in_zone(&evaluation);
    if (level)
        unpin_settings(level);
    row->is_evaluating = false;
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
