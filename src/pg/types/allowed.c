#include "pg/types/allowed.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/types/domains.h"

static const NodeTag ALLOWED_NODES[] = {
    T_Var,
    T_Const,
    T_FuncExpr,
    T_NamedArgExpr,
    T_OpExpr,
    T_DistinctExpr,
    T_NullIfExpr,
    T_ScalarArrayOpExpr,
    T_RowCompareExpr,
    T_BoolExpr,
    T_NullTest,
    T_BooleanTest,
    T_CaseExpr,
    T_CaseTestExpr,
    T_CoalesceExpr,
    T_MinMaxExpr,
    T_ArrayExpr,
    T_RowExpr,
    T_FieldSelect,
    T_SubscriptingRef,
    T_RelabelType,
    T_CollateExpr,
    T_CoerceViaIO,
    T_ArrayCoerceExpr,
    T_CoerceToDomain,
    T_XmlExpr,
#if PG_VERSION_NUM >= 160000
    T_JsonIsPredicate,
    T_JsonValueExpr,
    T_JsonConstructorExpr,
#endif
#if PG_VERSION_NUM >= 170000
    T_JsonExpr,
    T_JsonBehavior,
#endif
};

/* Stable only because they depend on settings. Not to_json and its kin: they call users' casts. */
static const char *const FORMATTING_FUNCTIONS[] = {
    "array_to_string", "concat",  "concat_ws",      "convert_from", "convert_to", "format",
    "length",          "numeric", "pg_column_size", "money",        "to_char",    "to_number",
};

static bool is_built_in(Oid object)
{
    return object < FirstUnpinnedObjectId;
}

static bool is_about_time(Oid type)
{
    return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
           type == TIMESTAMPTZOID || type == INTERVALOID;
}

static bool built_in_is_allowed(Form_pg_proc function)
{
    const char *name = NameStr(function->proname);
    bool works_on_time = function->pronargs > 0 && is_about_time(function->prorettype);
    for (int i = 0; i < function->pronargs; i++) {
        Oid type = function->proargtypes.values[i];
        /* Such a body casts its argument, maybe by a user's function. It is judged once inlined. */
        if (function->prolang == SQLlanguageId && IsPolymorphicType(type))
            return false;
        works_on_time |= is_about_time(type);
    }
    if (function->provolatile == PROVOLATILE_VOLATILE)
        return false;
    for (int i = 0; i < COUNT_OF(FORMATTING_FUNCTIONS); i++)
        if (strcmp(name, FORMATTING_FUNCTIONS[i]) == 0)
            return true;
    if (strncmp(name, "pg_", 3) == 0 && strncmp(name, "pg_lsn", 6) != 0)
        return false;
    return function->provolatile == PROVOLATILE_IMMUTABLE || works_on_time;
}

bool function_is_allowed(Oid oid)
{
    HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", oid);
    Form_pg_proc function = (Form_pg_proc)GETSTRUCT(tuple);
    if (is_built_in(oid))
        return built_in_is_allowed(function);
    if (function->provolatile != PROVOLATILE_IMMUTABLE)
        return false;
    if (function->prolang != INTERNALlanguageId)
        return function->prolang == ClanguageId;
    /* Another name for a built-in function, as citext and the constructors of ranges have. */
    bool is_null;
    Datum name = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &is_null);
    Oid original = fmgr_internal_function(TextDatumGetCString(name));
    return OidIsValid(original) && function_is_allowed(original);
}

/* The types that this one is made of, one level down. */
static List *parts_of(Oid type)
{
    check_stack_depth();
    switch (get_typtype(type)) {
    case TYPTYPE_DOMAIN:
        return list_make1_oid(getBaseType(type));
    case TYPTYPE_RANGE:
        return list_make1_oid(get_range_subtype(type));
    case TYPTYPE_MULTIRANGE:
        return list_make1_oid(get_multirange_range(type));
    case TYPTYPE_COMPOSITE: {
        TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
        List *parts = NIL;
        for (int i = 0; i < fields->natts; i++)
            if (!TupleDescAttr(fields, i)->attisdropped)
                parts = list_append_unique_oid(parts, TupleDescAttr(fields, i)->atttypid);
        return parts;
    }
    default:
        return type_is_array(type) ? list_make1_oid(get_element_type(type)) : NIL;
    }
}

/* Whether the test holds for the type and for all that is inside it. */
static bool holds_throughout(Oid type, bool (*test)(Oid type))
{
    CHECK_FOR_INTERRUPTS();
    if (is_built_in(type))
        return true;
    ListCell *part;
    foreach(part, parts_of(type))
        if (!holds_throughout(lfirst_oid(part), test))
            return false;
    return test(type);
}

static bool is_no_domain(Oid type)
{
    return get_typtype(type) != TYPTYPE_DOMAIN;
}

bool holds_domain(Oid type)
{
    return !holds_throughout(type, is_no_domain);
}

static bool is_absent_or_in_c(Oid function)
{
    if (is_built_in(function))
        return true;
    Oid language = GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function));
    return language == ClanguageId || language == INTERNALlanguageId;
}

/* Input and output functions can only be written in C, but those of operator classes need not. */
static bool compares_in_c(Oid type)
{
    TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC |
                                                        TYPECACHE_HASH_PROC | TYPECACHE_RANGE_INFO);
    return is_absent_or_in_c(get_opcode(entry->eq_opr)) && is_absent_or_in_c(entry->cmp_proc) &&
           is_absent_or_in_c(entry->hash_proc) &&
           is_absent_or_in_c(entry->rng_cmp_proc_finfo.fn_oid);
}

static bool own_checks_are_allowed(Oid type)
{
    ListCell *check;
    foreach(check, domain_checks(type, makeVar(1, 1, type, -1, InvalidOid, 0)))
        if (forbidden_part(((DomainCheck *)lfirst(check))->tree))
            return false;
    return true;
}

bool input_is_allowed(Oid type)
{
    return holds_throughout(type, compares_in_c) && holds_throughout(type, own_checks_are_allowed);
}

/* A range is not built from its bounds, so it needs its input function. */
static bool can_be_built(Oid type)
{
    return compares_in_c(type) && (!type_is_range(type) || input_is_allowed(type));
}

bool values_are_allowed(Oid type)
{
    return holds_throughout(type, can_be_built);
}

static bool forbid_type(const char **part, Oid type)
{
    *part = psprintf("type %s", format_type_be(type));
    return true;
}

static bool find_forbidden_function(Oid function, void *part)
{
    if (function_is_allowed(function))
        return false;
    *(const char **)part = psprintf("function %s", format_procedure(function));
    return true;
}

static bool is_extension_function(Oid function, void *unused)
{
    return !is_built_in(function);
}

/* Whether the node may read text as a value of its type, and so run the checks of domains. */
static bool may_parse_values(Node *node)
{
#if PG_VERSION_NUM >= 170000
    if (IsA(node, JsonExpr))
        return true;
#endif
#if PG_VERSION_NUM >= 160000
    if (IsA(node, JsonConstructorExpr))
        return true;
#endif
    return IsA(node, CoerceViaIO) || check_functions_in_node(node, is_extension_function, NULL);
}

static bool find_forbidden_type(Node *node, const char **part)
{
    Oid type = IsA(node, RowCompareExpr) ? BOOLOID : exprType(node);
    if (!values_are_allowed(type) || (IsA(node, CoerceToDomain) && !own_checks_are_allowed(type)) ||
        (may_parse_values(node) && holds_domain(type)))
        return forbid_type(part, type);
    return false;
}

#if PG_VERSION_NUM >= 160000
/* JSON_OBJECT and its kin look for a cast to json from each type that is not built in. */
static bool find_custom_type(Node *node, void *part)
{
    if (node && !IsA(node, List) && !is_built_in(getBaseType(exprType(node))))
        return forbid_type(part, exprType(node));
    return expression_tree_walker(node, find_custom_type, part);
}
#endif

static bool find_forbidden_kind(Node *node, const char **part)
{
    bool is_listed = false;
    for (int i = 0; i < COUNT_OF(ALLOWED_NODES); i++)
        is_listed |= nodeTag(node) == ALLOWED_NODES[i];
    if (!is_listed)
        *part = IsA(node, SQLValueFunction) ? "the state of the session"
                                            : "a kind of expression that is not supported";
    else if (IsA(node, Var) && castNode(Var, node)->varattno <= 0)
        *part = "a system column or the whole row";
#if PG_VERSION_NUM >= 160000
    else if (IsA(node, JsonConstructorExpr))
        find_custom_type((Node *)castNode(JsonConstructorExpr, node)->args, part);
#endif
    return *part;
}

/* Planning may put an operator's negator in its place. */
static bool find_forbidden_negator(Node *node, const char **part)
{
    Oid negator = IsA(node, OpExpr) ? get_negator(castNode(OpExpr, node)->opno)
                  : IsA(node, ScalarArrayOpExpr)
                      ? get_negator(castNode(ScalarArrayOpExpr, node)->opno)
                      : InvalidOid;
    return OidIsValid(negator) && find_forbidden_function(get_opcode(negator), part);
}

static bool find_forbidden(Node *node, void *part)
{
    if (!node || IsA(node, List))
        return expression_tree_walker(node, find_forbidden, part);
    return find_forbidden_kind(node, part) ||
           (!IsA(node, CoerceViaIO) &&
            check_functions_in_node(node, find_forbidden_function, part)) ||
           find_forbidden_negator(node, part) || find_forbidden_type(node, part) ||
           expression_tree_walker(node, find_forbidden, part);
}

const char *forbidden_part(Node *tree)
{
    const char *part = NULL;
    find_forbidden(tree, &part);
    return part;
}

static bool find_forbidden_literal(Node *node, void *part)
{
    if (node && IsA(node, Const) && !input_is_allowed(exprType(node)))
        return forbid_type(part, exprType(node));
    return expression_tree_walker(node, find_forbidden_literal, part);
}

const char *forbidden_part_as_sql(Node *tree)
{
    const char *part = forbidden_part(tree);
    if (!part)
        find_forbidden_literal(tree, &part);
    return part;
}

static bool measures_in_c(Oid type)
{
    TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
    return is_absent_or_in_c(entry->rng_subdiff_finfo.fn_oid);
}

const char *forbidden_in_index(Oid type, Oid method, Oid class)
{
    const char *part = NULL;
    if (method == GIST_AM_OID && !holds_throughout(type, measures_in_c))
        forbid_type(&part, type);
    CatCList *supports =
        SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(get_opclass_family(class)));
    for (int i = 0; i < supports->n_members; i++) {
        Oid function = ((Form_pg_amproc)GETSTRUCT(&supports->members[i]->tuple))->amproc;
        if (!is_absent_or_in_c(function))
            find_forbidden_function(function, &part);
    }
    ReleaseSysCacheList(supports);
    return part;
}
