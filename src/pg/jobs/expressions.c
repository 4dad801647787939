#include "pg/jobs/expressions.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

#include "pg/expr/inline.h"
#include "pg/expr/parse.h"
#include "pg/expr/trees.h"
#include "pg/store/relation.h"
#include "pg/types/allowed.h"

static Node *resolve_column(const void *context, Node *reference)
{
    Relation model = (Relation)context;
    if (!IsA(reference, ColumnRef))
        return NULL;
    const char *name = NameListToString(castNode(ColumnRef, reference)->fields);
    for (int i = 0; i < RelationGetNumberOfAttributes(model); i++) {
        Form_pg_attribute column = TupleDescAttr(RelationGetDescr(model), i);
        if (!column->attisdropped &&
            strcmp(name_in_model(RelationGetRelid(model), column->attnum), name) == 0)
            return (Node *)makeVar(1, column->attnum, column->atttypid, column->atttypmod,
                                   column->attcollation, 0);
    }
    return NULL;
}

static Node *parse_over_model(Oid model, const char *sql)
{
    require_model_relation(model);
    Relation relation = relation_open(model, AccessShareLock);
    Node *tree = inline_functions(parse_in_scope(sql, (Scope){resolve_column, relation}));
    relation_close(relation, NoLock);
    return tree;
}

static void refuse_part(const char *forbidden)
{
    if (forbidden)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("It uses %s, which a model does not carry.", forbidden));
}

static char *print_allowed(Oid model, Node *tree)
{
    /* It would be read as whatever type its place asks for. */
    if (exprType(tree) == UNKNOWNOID)
        refuse_part("a literal of no type");
    refuse_part(forbidden_part_as_sql(freeze_clock(copyObjectImpl(tree))));
    return deparse_expression(tree, deparse_context_for(get_rel_name(model), model), false, false);
}

char *allowed_expression(Oid model, const char *sql, Oid type)
{
    Node *tree = parse_over_model(model, sql);
    /* PostgreSQL will add this cast, which the text does not show. */
    Node *cast = OidIsValid(type) ? cast_expression(copyObjectImpl(tree), type, -1) : NULL;
    refuse_part(forbidden_part(freeze_clock(cast)));
    return print_allowed(model, tree);
}

char *allowed_index_key(Oid model, const char *sql, const char *method, const char *class)
{
    Node *tree = parse_over_model(model, sql);
    Oid type = exprType(tree), method_oid = get_index_am_oid(method, false);
    List *name = class[0] ? textToQualifiedNameList(cstring_to_text(class)) : NIL;
    refuse_part(
        forbidden_in_index(type, method_oid, ResolveOpClass(name, type, method, method_oid)));
    return print_allowed(model, tree);
}
