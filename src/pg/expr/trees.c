/* Looking into expression trees, and rewriting them. */
#include "pg/expr/row.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/types/template.h"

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

/* `value`, if there is one, takes the place of a domain's VALUE. */
static Node *substitute(Node *node, void *value)
{
    if (!node)
        return NULL;
    if (reads_clock(node))
        return (Node *)evaluate_expr((Expr *)node, exprType(node), exprTypmod(node),
                                     exprCollation(node));
    if (value && IsA(node, CoerceToDomainValue))
        return (Node *)makeRelabelType(value, exprType(node), -1, exprCollation(node),
                                       COERCE_EXPLICIT_CAST);
    return expression_tree_mutator(node, substitute, value);
}

Node *freeze_clock(Node *tree)
{
    return substitute(tree, NULL);
}

static List *append_domain_check(List *checks, const char *name, Node *tree, Oid author)
{
    DomainCheck *check = palloc(sizeof *check);
    *check = (DomainCheck){pstrdup(name), tree, author};
    return lappend(checks, check);
}

static List *append_domain_constraints(List *checks, Form_pg_type domain, Var *value)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(domain->oid));
    Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1, &key);
    for (HeapTuple tuple; (tuple = systable_getnext(scan));) {
        bool is_null;
        Datum stored =
            heap_getattr(tuple, Anum_pg_constraint_conbin, RelationGetDescr(catalog), &is_null);
        if (!is_null)
            checks = append_domain_check(
                checks, NameStr(((Form_pg_constraint)GETSTRUCT(tuple))->conname),
                substitute(stringToNode(TextDatumGetCString(stored)), value), domain->typowner);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return checks;
}

List *domain_checks(Oid type, Var *value)
{
    if (get_typtype(type) != TYPTYPE_DOMAIN)
        return NIL;
    Form_pg_type domain =
        (Form_pg_type)GETSTRUCT(SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type)));
    List *checks = domain_checks(domain->typbasetype, value);
    if (domain->typnotnull) {
        NullTest *test = makeNode(NullTest);
        *test = (NullTest){test->xpr, (Expr *)value, IS_NOT_NULL, .location = -1};
        checks =
            append_domain_check(checks, NameStr(domain->typname), (Node *)test, domain->typowner);
    }
    return append_domain_constraints(checks, domain, value);
}

static char *print_datum(Oid type, Datum value)
{
    Oid output;
    bool is_varlena;
    getTypeOutputInfo(type, &output, &is_varlena);
    SandboxExit exit = enter_sandbox((Sandbox){.time_zone = "UTC"});
    char *text = OidOutputFunctionCall(output, value);
    leave_sandbox(exit);
    return text;
}

static bool collect_constants(Node *node, void *context)
{
    List **texts = context;
    if (!node || !IsA(node, Const))
        return expression_tree_walker(node, collect_constants, context);
    Const *constant = castNode(Const, node);
    Oid element_type = get_element_type(constant->consttype);
    if (constant->constisnull)
        return false;
    if (!OidIsValid(element_type)) {
        *texts = lappend(*texts, print_datum(constant->consttype, constant->constvalue));
        return false;
    }
    ArrayIterator elements =
        array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
    Datum element;
    for (bool is_null; array_iterate(elements, &element, &is_null);)
        if (!is_null)
            *texts = lappend(*texts, print_datum(element_type, element));
    return false;
}

List *constants_in(Node *tree)
{
    List *texts = NIL;
    collect_constants(tree, &texts);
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
