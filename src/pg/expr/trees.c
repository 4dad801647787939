#include "pg/expr/trees.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/types/regex.h"
#include "pg/types/template.h"
#include "pg/types/types.h"
#include "pg/util/pinned.h"

Bitmapset *columns_in(Node *tree)
{
    Bitmapset *columns = NULL;
    ListCell *variable;
    foreach(variable, pull_var_clause(tree, 0))
        columns = bms_add_member(columns, lfirst_node(Var, variable)->varattno - 1);
    return columns;
}

static bool reads_clock(Node *node)
{
    if (IsA(node, SQLValueFunction))
        return true;
    Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
    return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
           function == F_STATEMENT_TIMESTAMP || function == F_CLOCK_TIMESTAMP;
}

static Node *freeze(Node *node, void *unused)
{
    if (node && reads_clock(node))
        return (Node *)evaluate_expr((Expr *)node, exprType(node), exprTypmod(node),
                                     exprCollation(node));
    return expression_tree_mutator(node, freeze, NULL);
}

Node *freeze_clock(Node *tree)
{
    return freeze(tree, NULL);
}

static bool collect_constants(Node *node, void *context)
{
    List **texts = context;
    if (!node || !IsA(node, Const))
        return expression_tree_walker(node, collect_constants, context);
    Const *constant = castNode(Const, node);
    if (constant->constisnull)
        return false;
    Oid output;
    bool is_varlena;
    getTypeOutputInfo(constant->consttype, &output, &is_varlena);
    *texts = type_is_array(constant->consttype)
                 ? list_concat(*texts, element_texts(constant->constvalue))
                 : lappend(*texts, OidOutputFunctionCall(output, constant->constvalue));
    return false;
}

List *constants_in(Node *tree)
{
    List *texts = NIL;
    int level = pin_settings();
    collect_constants(tree, &texts);
    unpin_settings(level);
    return texts;
}

const char *operator_name(Node *node)
{
    if (IsA(node, OpExpr) && list_length(castNode(OpExpr, node)->args) == 2)
        return get_opname(castNode(OpExpr, node)->opno);
    if (IsA(node, ScalarArrayOpExpr) && castNode(ScalarArrayOpExpr, node)->useOr)
        return psprintf("%s ANY", get_opname(castNode(ScalarArrayOpExpr, node)->opno));
    return "";
}

Node *operand(Node *node, int side)
{
    return list_nth(IsA(node, OpExpr) ? castNode(OpExpr, node)->args
                                      : castNode(ScalarArrayOpExpr, node)->args,
                    side);
}

static bool collect_regexes(Node *node, void *context)
{
    List **regexes = context;
    if (!node)
        return false;
    const char *name = operator_name(node);
    if (name[0] == '~') {
        ListCell *pattern;
        foreach(pattern, constants_in(operand(node, 1)))
            *regexes = lappend(*regexes,
                               name[1] == '~' ? like_to_regex(lfirst(pattern)) : lfirst(pattern));
    }
    return expression_tree_walker(node, collect_regexes, context);
}

List *regexes_in(Node *tree)
{
    List *regexes = NIL;
    collect_regexes(tree, &regexes);
    return regexes;
}

List *conjuncts_of(Node *tree)
{
    if (!is_andclause(tree))
        return list_make1(tree);
    List *conjuncts = NIL;
    ListCell *part;
    foreach(part, castNode(BoolExpr, tree)->args)
        conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(part)));
    return conjuncts;
}

static bool function_may_raise(Oid function, void *unused)
{
    static const Oid TOTAL_FUNCTIONS[] = {
        F_NUMERIC_ADD, F_NUMERIC_SUB, F_NUMERIC_MUL,      F_LENGTH_TEXT, F_LENGTH_BPCHAR,
        F_LOWER_TEXT,  F_UPPER_TEXT,  F_CHAR_LENGTH_TEXT, F_BTRIM_TEXT,  F_TEXTCAT,
    };
    for (int i = 0; i < COUNT_OF(TOTAL_FUNCTIONS); i++)
        if (function == TOTAL_FUNCTIONS[i])
            return false;
    return !get_func_leakproof(function);
}

static bool divides_by_constant(Node *node)
{
    const char *name = operator_name(node);
    Oid type = exprType(node);
    if ((strcmp(name, "%") != 0 && strcmp(name, "/") != 0) ||
        (type != INT4OID && type != INT8OID) || !IsA(operand(node, 1), Const))
        return false;
    const Const *divisor = castNode(Const, operand(node, 1));
    return divisor->consttype == INT4OID && DatumGetInt32(divisor->constvalue) > 0;
}

/* A built-in comparison, a match against a constant pattern, or a division that is safe. */
static bool is_total_operator(Node *node)
{
    static const char *const COMPARISONS[] = {"=", "<>", "<", "<=", ">", ">="};
    if (!IsA(node, OpExpr) || castNode(OpExpr, node)->opno >= FirstNormalObjectId)
        return false;
    const char *name = operator_name(node);
    for (int i = 0; i < COUNT_OF(COMPARISONS); i++)
        if (strcmp(name, COMPARISONS[i]) == 0)
            return true;
    return (strchr(name, '~') && IsA(operand(node, 1), Const)) || divides_by_constant(node);
}

static bool find_raising_node(Node *node, void *unused)
{
    switch (node ? nodeTag(node) : T_List) {
    case T_FuncExpr:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_ScalarArrayOpExpr:
        if (!is_total_operator(node) && check_functions_in_node(node, function_may_raise, NULL))
            return true;
        /* fall through */
    case T_List:
    case T_Var:
    case T_Const:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_RelabelType:
        return expression_tree_walker(node, find_raising_node, NULL);
    default:
        return true;
    }
}

bool may_raise(Node *tree)
{
    return find_raising_node(tree, NULL);
}
