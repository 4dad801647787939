#include "pg/types/domains.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static Node *substitute_value(Node *node, void *value)
{
    if (node && IsA(node, CoerceToDomainValue))
        return (Node *)makeRelabelType(copyObjectImpl(value), exprType(node), -1,
                                       exprCollation(node), COERCE_EXPLICIT_CAST);
    return expression_tree_mutator(node, substitute_value, value);
}

static List *append_check(List *checks, const char *name, Node *tree)
{
    DomainCheck *check = palloc(sizeof *check);
    *check = (DomainCheck){pstrdup(name), tree};
    return lappend(checks, check);
}

static List *append_constraints(List *checks, Oid domain, Var *value)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(domain));
    Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1, &key);
    for (HeapTuple tuple; (tuple = systable_getnext(scan));) {
        bool is_null;
        Datum stored =
            heap_getattr(tuple, Anum_pg_constraint_conbin, RelationGetDescr(catalog), &is_null);
        if (!is_null)
            checks =
                append_check(checks, NameStr(((Form_pg_constraint)GETSTRUCT(tuple))->conname),
                             substitute_value(stringToNode(TextDatumGetCString(stored)), value));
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
        checks = append_check(checks, NameStr(domain->typname), (Node *)test);
    }
    return append_constraints(checks, type, value);
}
