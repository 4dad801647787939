#include "pg/introspect/patterns.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

static bool is_null_test_of(Node *node, const Bitmapset *columns)
{
    if (!IsA(node, NullTest) || castNode(NullTest, node)->nulltesttype != IS_NULL)
        return false;
    int column = column_under_casts((Node *)castNode(NullTest, node)->arg);
    return column != NONE && bms_is_member(column, columns);
}

Node *without_null_guards(Node *tree)
{
    if (!is_orclause(tree))
        return tree;
    List *arms = castNode(BoolExpr, tree)->args;
    Node *rest = linitial(arms);
    ListCell *arm;
    foreach(arm, arms)
        if (!IsA(lfirst(arm), NullTest))
            rest = lfirst(arm);
    foreach(arm, arms)
        if (lfirst(arm) != rest && !is_null_test_of(lfirst(arm), columns_in(rest)))
            return tree;
    return rest;
}

static bool cast_keeps_order(Oid from, Oid to)
{
    NumberFormat source = number_format(from, -1), target = number_format(to, -1);
    return number_ratio(&source, &target) > 0 ||
           (TypeCategory(from) == TYPCATEGORY_STRING && TypeCategory(to) == TYPCATEGORY_STRING);
}

int column_under_casts(Node *tree)
{
    if (IsA(tree, Var))
        return castNode(Var, tree)->varattno - 1;
    if (IsA(tree, RelabelType))
        return column_under_casts((Node *)castNode(RelabelType, tree)->arg);
    if (!IsA(tree, FuncExpr))
        return NONE;
    FuncExpr *call = castNode(FuncExpr, tree);
    bool is_cast =
        call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST;
    if (!is_cast ||
        !cast_keeps_order(getBaseType(exprType(linitial(call->args))), call->funcresulttype))
        return NONE;
    return column_under_casts(linitial(call->args));
}

int comparison_sign(Node *tree)
{
    const char *name = operator_name(tree);
    if (strcmp(name, "<") == 0 || strcmp(name, "<=") == 0)
        return -1;
    return strcmp(name, ">") == 0 || strcmp(name, ">=") == 0;
}
