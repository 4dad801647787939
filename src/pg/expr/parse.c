/*
 * The parser reads a quoted literal with its type's input function, which runs the checks of any
 * domains inside that type. So literals are handed to it as parameters, and read here once it has
 * worked out their types.
 */
#include "pg/expr/parse.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"

#include "pg/types/allowed.h"
#include "pg/types/input.h"

typedef struct Analysis {
    Scope scope;
    List *literals; /* literal i is parameter -1 - i */
} Analysis;

static bool set_literals_aside(Node *node, void *context)
{
    StaticAssertStmt(sizeof(ParamRef) <= sizeof(A_Const), "a literal is overwritten in place");
    Analysis *analysis = context;
    if (!node || IsA(node, TypeName))
        return false;
    if (!IsA(node, A_Const))
        return raw_expression_tree_walker(node, set_literals_aside, context);
    A_Const literal = *castNode(A_Const, node);
    if (!literal.isnull && IsA(&literal.val, String)) {
        analysis->literals = lappend(analysis->literals, literal.val.sval.sval);
        ParamRef parameter = {T_ParamRef, -list_length(analysis->literals), literal.location};
        memcpy(node, &parameter, sizeof parameter);
    }
    return false;
}

static Node *resolve_name(ParseState *parser, ColumnRef *reference)
{
    const Analysis *analysis = parser->p_ref_hook_state;
    return analysis->scope.resolve(analysis->scope.context, (Node *)reference);
}

static Node *resolve_parameter(ParseState *parser, ParamRef *reference)
{
    const Analysis *analysis = parser->p_ref_hook_state;
    if (reference->number >= 0 || reference->number < -list_length(analysis->literals))
        return analysis->scope.resolve(analysis->scope.context, (Node *)reference);
    Param *parameter = makeNode(Param);
    *parameter = (Param){parameter->xpr, PARAM_EXTERN, reference->number,
                         UNKNOWNOID,     -1,           .location = reference->location};
    return (Node *)parameter;
}

static char *text_of(const Analysis *analysis, const Param *parameter)
{
    return list_nth(analysis->literals, -1 - parameter->paramid);
}

static Node *untyped_literal(const char *text)
{
    return (Node *)makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(text), false, false);
}

static Node *read_literal(ParseState *parser, Param *parameter, Oid type, int32 typmod,
                          int location)
{
    const Analysis *analysis = parser->p_ref_hook_state;
    const char *text = text_of(analysis, parameter);
    Oid base = getBaseType(type);
    if (type < FirstNormalObjectId || (input_is_allowed(base) && !analysis->scope.enum_renames))
        return coerce_type(NULL, untyped_literal(text), UNKNOWNOID, type, typmod, COERCION_IMPLICIT,
                           COERCE_IMPLICIT_CAST, -1);
    Const *value = makeNullConst(base, -1, get_typcollation(base));
    value->constvalue = read_value(base, -1, text, analysis->scope.enum_renames);
    value->constisnull = false;
    return coerce_type(NULL, (Node *)value, base, type, typmod, COERCION_IMPLICIT,
                       COERCE_IMPLICIT_CAST, -1);
}

/* The arguments of functions such as concat keep no type. */
static Node *restore_untyped_literals(Node *node, void *analysis)
{
    if (node && IsA(node, Param))
        return untyped_literal(text_of(analysis, castNode(Param, node)));
    return expression_tree_mutator(node, restore_untyped_literals, analysis);
}

Node *analyse_expression(Node *raw, Scope scope)
{
    Analysis analysis = {scope};
    set_literals_aside(raw, &analysis);
    ParseState *parser = make_parsestate(NULL);
    parser->p_pre_columnref_hook = resolve_name;
    parser->p_paramref_hook = resolve_parameter;
    parser->p_coerce_param_hook = read_literal;
    parser->p_ref_hook_state = &analysis;
    Node *tree = transformExpr(parser, raw, EXPR_KIND_CHECK_CONSTRAINT);
    tree = restore_untyped_literals(tree, &analysis);
    assign_expr_collations(parser, tree);
    return tree;
}

Node *only_expression(Node *statement)
{
    if (!IsA(statement, SelectStmt))
        return NULL;
    SelectStmt *bare = makeNode(SelectStmt);
    bare->targetList = castNode(SelectStmt, statement)->targetList;
    if (list_length(bare->targetList) != 1 || !equal(statement, bare))
        return NULL;
    return linitial_node(ResTarget, bare->targetList)->val;
}

Node *parse_in_scope(const char *sql, Scope scope)
{
    Node *raw =
        only_expression(linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_PLPGSQL_EXPR))->stmt);
    if (!raw)
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("\"%s\" is not one expression", sql),
                errhint("Write it as inside CHECK (...)."));
    return analyse_expression(raw, scope);
}

Node *cast_expression(Node *tree, Oid type, int32 typmod)
{
    if (exprType(tree) == UNKNOWNOID)
        return NULL;
    return coerce_to_target_type(NULL, tree, exprType(tree), type, typmod, COERCION_ASSIGNMENT,
                                 COERCE_IMPLICIT_CAST, -1);
}
