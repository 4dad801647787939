#include "pg/expr/trust.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "base/common.h"

/* Stable only because they depend on settings. Not to_json and its kin: they call users' casts. */
static const char *const FORMATTING_FUNCTIONS[] = {
    "anytextcat",     "array_to_string", "concat",     "concat_ws", "convert_from",
    "convert_to",     "format",          "length",     "money",     "numeric",
    "pg_column_size", "quote_literal",   "textanycat", "to_char",   "to_number",
};

typedef struct Inspection {
    Row *row;
    const char *name;
    Oid role;
    bool runs_user_code, needs_zone, needs_settings;
} Inspection;

static _Noreturn void refuse(const char *name, const char *what, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the expression of \"%s\" may not use %s", name, what), errhint("%s", hint));
}

static void meet_user_code(Inspection *inspection, const char *what)
{
    if (inspection->row->is_imported)
        refuse(inspection->name, what,
               "An imported model may use only built-in functions that have no side effects.");
    inspection->runs_user_code = true;
}

static void meet_type(Inspection *inspection, Oid type)
{
    if (step_down_for_type(inspection->row->owner, &inspection->role, type))
        meet_user_code(inspection, psprintf("type %s", format_type_be(type)));
}

static Form_pg_proc function_form(Oid function)
{
    HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", function);
    return (Form_pg_proc)GETSTRUCT(tuple);
}

static bool is_about_time(Oid type)
{
    return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
           type == TIMESTAMPTZOID || type == INTERVALOID;
}

static bool works_on_time(Form_pg_proc function)
{
    bool works = function->pronargs > 0 && is_about_time(function->prorettype);
    for (int i = 0; i < function->pronargs; i++)
        works |= is_about_time(function->proargtypes.values[i]);
    return works;
}

/* Arithmetic and comparison of times, as opposed to their printing and parsing. */
static bool needs_only_zone(Form_pg_proc function)
{
    return works_on_time(function) && strncmp(NameStr(function->proname), "to_", 3) != 0 &&
           function->prorettype != CSTRINGOID && function->proargtypes.values[0] != CSTRINGOID;
}

static bool is_harmless_builtin(Form_pg_proc function)
{
    const char *name = NameStr(function->proname);
    if (function->provolatile == PROVOLATILE_VOLATILE)
        return false;
    for (int i = 0; i < COUNT_OF(FORMATTING_FUNCTIONS); i++)
        if (strcmp(name, FORMATTING_FUNCTIONS[i]) == 0)
            return true;
    if (strncmp(name, "pg_", 3) == 0 && strncmp(name, "pg_lsn", 6) != 0)
        return false;
    return function->provolatile == PROVOLATILE_IMMUTABLE || works_on_time(function);
}

/* Only a superuser can install one, as extensions such as citext do. */
static bool is_pure_c(Form_pg_proc function)
{
    return function->provolatile == PROVOLATILE_IMMUTABLE &&
           (function->prolang == ClanguageId || function->prolang == INTERNALlanguageId);
}

static bool meet_function(Oid oid, void *context)
{
    Inspection *inspection = context;
    Form_pg_proc function = function_form(oid);
    if (function->provolatile != PROVOLATILE_IMMUTABLE)
        *(needs_only_zone(function) ? &inspection->needs_zone : &inspection->needs_settings) = true;
    if (oid < FirstNormalObjectId) {
        if (!is_harmless_builtin(function))
            refuse(inspection->name, psprintf("function %s", format_procedure(oid)),
                   "Its result must depend on the row alone. Train on a view or a copy that lacks "
                   "the constraint.");
    } else if (!is_pure_c(function)) {
        meet_user_code(inspection, psprintf("function %s", format_procedure(oid)));
        inspection->role = step_down(inspection->row->owner, inspection->role, function->proowner);
    }
    return false;
}

static bool inspect(Node *node, void *context)
{
    Inspection *inspection = context;
    if (!node)
        return false;
    /* A cast through text calls the types' own C functions, and the checks of domains inside. */
    if (!IsA(node, CoerceViaIO))
        check_functions_in_node(node, meet_function, context);
    if (IsA(node, CoerceToDomain) || IsA(node, CoerceViaIO))
        meet_type(inspection, exprType(node));
    inspection->needs_settings |= IsA(node, CoerceViaIO) || IsA(node, XmlExpr);
    if (IsA(node, SQLValueFunction))
        refuse(inspection->name, "the state of the session", "Write a constant in its place.");
    return expression_tree_walker(node, inspect, context);
}

Sandbox sandbox_for(Row *row, Node *tree, const char *name)
{
    Inspection inspection = {row, name, row->owner};
    inspect(tree, &inspection);
    Sandbox sandbox = {inspection.runs_user_code ? inspection.role : InvalidOid};
    if (inspection.needs_zone || inspection.needs_settings)
        sandbox.time_zone = row->schema->time_zone;
    if (inspection.needs_zone && !inspection.needs_settings)
        sandbox.only_zone = pg_tzset(sandbox.time_zone);
    return sandbox;
}

/* A call that is not built in could have a literal read as any type. */
static void inspect_imported_call(Inspection *inspection, Node *node)
{
    FuncCandidateList candidate = NULL;
    if (IsA(node, FuncCall))
        candidate = FuncnameGetCandidates(castNode(FuncCall, node)->funcname, -1, NIL, false, false,
                                          false, true);
    if (IsA(node, A_Expr) && list_length(castNode(A_Expr, node)->name) > 1)
        candidate = OpernameGetCandidates(castNode(A_Expr, node)->name,
                                          castNode(A_Expr, node)->lexpr ? 'b' : 'l', true);
    if (IsA(node, FuncCall) && !candidate && list_length(castNode(FuncCall, node)->funcname) > 1)
        meet_user_code(inspection, NameListToString(castNode(FuncCall, node)->funcname));
    for (; candidate; candidate = candidate->next)
        for (int i = 0; i < candidate->nargs; i++)
            if (candidate->args[i] >= FirstNormalObjectId)
                meet_type(inspection, candidate->args[i]);
}

static bool inspect_raw(Node *node, void *context)
{
    Inspection *inspection = context;
    if (!node)
        return false;
    if (IsA(node, TypeName))
        meet_type(inspection, typenameTypeId(NULL, castNode(TypeName, node)));
    if (IsA(node, ColumnRef)) {
        const char *name = NameListToString(castNode(ColumnRef, node)->fields);
        meet_type(inspection,
                  inspection->row->types[find_column(inspection->row->schema, name)].base);
    }
    if (inspection->row->is_imported)
        inspect_imported_call(inspection, node);
    return raw_expression_tree_walker(node, inspect_raw, context);
}

Oid parsing_role(Row *row, Node *raw, const char *name)
{
    Inspection inspection = {row, name, row->owner};
    inspect_raw(raw, &inspection);
    return inspection.role;
}

typedef struct Authorship {
    Oid author;
    const char *name;
} Authorship;

static bool check_function_author(Oid oid, void *context)
{
    const Authorship *authorship = context;
    Form_pg_proc function = function_form(oid);
    if (oid >= FirstNormalObjectId && function->provolatile != PROVOLATILE_IMMUTABLE &&
        !has_privs_of_role(authorship->author, function->proowner))
        refuse(authorship->name, psprintf("function %s", format_procedure(oid)),
               "Declare the function IMMUTABLE, or train as the owner of the constraint.");
    return false;
}

static bool check_tree_author(Node *node, void *context)
{
    return node && (check_functions_in_node(node, check_function_author, context) ||
                    expression_tree_walker(node, check_tree_author, context));
}

void check_author(Node *tree, Oid author, const char *name)
{
    if (!has_privs_of_role(author, GetUserId()))
        check_tree_author(tree, &(Authorship){author, name});
}
