#include "pg/expr/inline.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "pg/expr/parse.h"
#include "pg/expr/trees.h"
#include "pg/types/allowed.h"
#include "pg/util/attempt.h"

/* Of a body's tree as text. Nested calls can double it at each level. */
#define MAX_INLINED_BYTES 1000000
#define MAX_INLINED_CALLS 1000

typedef struct Inlining {
    List *callers; /* functions whose bodies are being inlined */
    int call_count;
} Inlining;

typedef struct Call {
    HeapTuple function;
    List *arguments;
    Oid type;
    bool *is_used;
    size_t *bytes;
    Node *body; /* NULL unless it is one expression */
} Call;

static Node *argument_at(const Call *call, int position)
{
    if (position < 0 || position >= list_length(call->arguments))
        return NULL;
    Node *argument = list_nth(call->arguments, position);
    call->is_used[position] = true;
    *call->bytes += strlen(nodeToString(argument));
    if (*call->bytes > MAX_INLINED_BYTES)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("the body is too large"));
    return copyObjectImpl(argument);
}

static Datum attribute_of(const Call *call, AttrNumber attribute)
{
    bool is_null;
    Datum value = SysCacheGetAttr(PROCOID, call->function, attribute, &is_null);
    return is_null ? 0 : value;
}

/* $1, name or function.name */
static Node *resolve_argument(const void *context, Node *reference)
{
    const Call *call = context;
    if (IsA(reference, ParamRef))
        return argument_at(call, castNode(ParamRef, reference)->number - 1);
    List *fields = castNode(ColumnRef, reference)->fields;
    const char *function = NameStr(((Form_pg_proc)GETSTRUCT(call->function))->proname);
    if (list_length(fields) == 2 && strcmp(strVal(linitial(fields)), function) == 0)
        fields = list_copy_tail(fields, 1);
    char **names;
    int count = get_func_input_arg_names(attribute_of(call, Anum_pg_proc_proargnames),
                                         attribute_of(call, Anum_pg_proc_proargmodes), &names);
    for (int i = 0; i < count && list_length(fields) == 1 && IsA(linitial(fields), String); i++)
        if (names[i] && strcmp(names[i], strVal(linitial(fields))) == 0)
            return argument_at(call, i);
    return NULL;
}

static Node *substitute_arguments(Node *node, void *call)
{
    if (node && IsA(node, Param))
        return argument_at(call, castNode(Param, node)->paramid - 1);
    return expression_tree_mutator(node, substitute_arguments, call);
}

/* RETURN and BEGIN ATOMIC bodies are stored parsed. */
static Node *read_stored_body(Call *call, Node *stored)
{
    List *queries = IsA(stored, List) ? linitial(castNode(List, stored)) : list_make1(stored);
    const Query *query = list_length(queries) == 1 ? linitial(queries) : NULL;
    if (!query || query->commandType != CMD_SELECT || query->hasAggs || query->hasWindowFuncs ||
        query->hasTargetSRFs || query->hasSubLinks || query->cteList || query->rtable ||
        query->jointree->quals || query->groupClause || query->groupingSets || query->havingQual ||
        query->limitCount || query->limitOffset || list_length(query->targetList) != 1)
        return NULL;
    return substitute_arguments((Node *)linitial_node(TargetEntry, query->targetList)->expr, call);
}

static Node *parse_body(Call *call, const char *sql)
{
    List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);
    Node *raw = list_length(statements) == 1
                    ? only_expression(linitial_node(RawStmt, statements)->stmt)
                    : NULL;
    return raw ? analyse_expression(raw, (Scope){resolve_argument, call}) : NULL;
}

static void read_body(void *argument)
{
    Call *call = argument;
    Datum stored = attribute_of(call, Anum_pg_proc_prosqlbody);
    Node *body =
        stored ? read_stored_body(call, stringToNode(TextDatumGetCString(stored)))
               : parse_body(call, TextDatumGetCString(attribute_of(call, Anum_pg_proc_prosrc)));
    call->body = body ? cast_expression(body, call->type, -1) : NULL;
    assign_expr_collations(NULL, call->body);
}

/* A strict function gives NULL for a NULL, and its body must do so by itself. */
static bool is_strict(const Call *call)
{
    for (int i = 0; i < list_length(call->arguments); i++)
        if (!call->is_used[i])
            return false;
    return !contain_nonstrict_functions(call->body);
}

static Node *inline_calls(Node *node, void *context);

static Node *inline_call(Inlining *inlining, Oid oid, List *arguments, Oid type)
{
    HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
    Form_pg_proc function = (Form_pg_proc)GETSTRUCT(tuple);
    if (function->prolang != SQLlanguageId || function->prosecdef || function->proretset ||
        !heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL) || function_is_allowed(oid) ||
        list_member_oid(inlining->callers, oid) || ++inlining->call_count > MAX_INLINED_CALLS)
        return NULL;
    size_t bytes = 0;
    Call call = {tuple, expand_function_arguments(arguments, false, type, tuple), type,
                 palloc0(function->pronargs * sizeof(bool)), &bytes};
    if (!attempt(read_body, &call) || !call.body || (function->proisstrict && !is_strict(&call)))
        return NULL;
    inlining->callers = lappend_oid(inlining->callers, oid);
    Node *body = inline_calls(call.body, inlining);
    inlining->callers = list_delete_last(inlining->callers);
    return body;
}

/* A call that stays is the one that the user is told about, rather than something in its body. */
static Node *inline_calls(Node *node, void *inlining)
{
    CHECK_FOR_INTERRUPTS();
    node = expression_tree_mutator(node, inline_calls, inlining);
    Node *body = NULL;
    if (node && IsA(node, FuncExpr)) {
        FuncExpr *call = castNode(FuncExpr, node);
        body = inline_call(inlining, call->funcid, call->args, call->funcresulttype);
    } else if (node && IsA(node, OpExpr)) {
        OpExpr *call = castNode(OpExpr, node);
        set_opfuncid(call);
        body = inline_call(inlining, call->opfuncid, call->args, call->opresulttype);
    }
    return body && !forbidden_part(freeze_clock(body)) ? body : node;
}

Node *inline_functions(Node *tree)
{
    return inline_calls(tree, &(Inlining){0});
}
