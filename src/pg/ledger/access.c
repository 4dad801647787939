#include "pg/ledger/access.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/ledger/account.h"

/* A view whose query is being searched for anything that could hide rows from the reader. */
typedef struct ViewWalk {
    Oid view;
    Oid reader;
    Oid checked_as; /* whose privileges and policies apply to the relations that it names */
    bool reader_is_owner;
    const struct ViewWalk *outer;
} ViewWalk;

static bool may_hide_rows(Oid relation, Oid reader, Oid checked_as, const ViewWalk *outer);

bool may_select_all(Oid relation, Oid role)
{
    return pg_class_aclcheck(relation, role, ACL_SELECT) == ACLCHECK_OK ||
           pg_attribute_aclcheck_all(relation, role, ACL_SELECT, ACLMASK_ALL) == ACLCHECK_OK;
}

static bool may_select(Oid source, const List *columns, Oid role)
{
    if (pg_class_aclcheck(source, role, ACL_SELECT) == ACLCHECK_OK)
        return true;
    ListCell *cell;
    foreach(cell, columns) {
        AttrNumber column = get_attnum(source, lfirst(cell));
        if (column <= 0 || pg_attribute_aclcheck(source, column, role, ACL_SELECT) != ACLCHECK_OK)
            return false;
    }
    return pg_attribute_aclcheck_all(source, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* What is not parallel safe may know the connection, as pg_backend_pid does. */
static bool may_tell_readers_apart(Oid function, void *unused)
{
    if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
        return false;
    const char *name = get_func_name(function);
    return function >= FirstNormalObjectId || function == F_CURRENT_USER ||
           function == F_SESSION_USER || function == F_GETPGUSERNAME ||
           strcmp(name, "system_user") == 0 || strcmp(name, "current_setting") == 0 ||
           strstr(name, "has_") || func_parallel(function) != PROPARALLEL_SAFE;
}

static bool may_select_used_columns(const Query *query, RangeTblEntry *entry, Oid role)
{
#if PG_VERSION_NUM >= 160000
    const Bitmapset *used = getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols;
#else
    const Bitmapset *used = entry->selectedCols;
#endif
    List *columns = NIL;
    for (int bit = -1; (bit = bms_next_member(used, bit)) >= 0;) {
        AttrNumber column = bit + FirstLowInvalidHeapAttributeNumber;
        if (column == InvalidAttrNumber)
            return may_select_all(entry->relid, role);
        columns = lappend(columns, get_attname(entry->relid, column, false));
    }
    return may_select(entry->relid, columns, role);
}

static bool inputs_may_hide_rows(const Query *query, const ViewWalk *walk)
{
    ListCell *cell;
    foreach(cell, query->rtable) {
        RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION && entry->relid != walk->view &&
            (!may_select_used_columns(query, entry, walk->checked_as) ||
             may_hide_rows(entry->relid, walk->reader, walk->checked_as, walk)))
            return true;
    }
    return false;
}

static bool view_may_hide_rows(Node *node, void *context)
{
    const ViewWalk *walk = context;
    if (!node)
        return false;
    if (IsA(node, Query))
        return inputs_may_hide_rows((Query *)node, walk) ||
               query_tree_walker((Query *)node, view_may_hide_rows, context, 0);
    /* WHERE tenant = current_user is row security by other means. */
    if (!walk->reader_is_owner && ((IsA(node, SQLValueFunction) && exprType(node) == NAMEOID) ||
                                   check_functions_in_node(node, may_tell_readers_apart, NULL)))
        return true;
    return expression_tree_walker(node, view_may_hide_rows, context);
}

static bool may_hide_rows(Oid relation, Oid reader, Oid checked_as, const ViewWalk *outer)
{
    /* A filter on the view's owner hides nothing from a reader who can go around the view. */
    if (get_rel_relkind(relation) != RELKIND_VIEW)
        return check_enable_rls(relation, checked_as, true) == RLS_ENABLED &&
               (check_enable_rls(relation, reader, true) == RLS_ENABLED ||
                !may_select_all(relation, reader));
    for (const ViewWalk *walk = outer; walk; walk = walk->outer)
        if (walk->view == relation)
            return true;

    Relation view = try_relation_open(relation, AccessShareLock);
    if (!view)
        return true;
    Oid owner = view->rd_rel->relowner;
    ViewWalk walk = {relation, reader, RelationHasSecurityInvoker(view) ? reader : owner,
                     has_privs_of_role(reader, owner), outer};
    Node *query = (Node *)copyObject(get_view_query(view));
    relation_close(view, AccessShareLock);
    return view_may_hide_rows(query, &walk);
}

bool may_read_source(Oid source, const List *columns, Oid role)
{
    Oid schema = get_rel_namespace(source);
    return OidIsValid(schema) &&
           DatumGetBool(DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(role),
                                            ObjectIdGetDatum(schema),
                                            CStringGetTextDatum("USAGE"))) &&
           may_select(source, columns, role) &&
           (superuser_arg(role) || !may_hide_rows(source, role, role, NULL));
}

static bool may_see_real_values(const QueryResult *model)
{
    QueryResult answer = run_query(
        "SELECT dpsynth.may_see_real_values($1, $2, $3)",
        ARGUMENTS(result_argument(model, 0), result_argument(model, 1), result_argument(model, 2)));
    return DatumGetBool(result_value(&answer, 0, 0, NULL));
}

void require_source_reader(Oid target)
{
    QueryResult model = catalog_read("SELECT model::regclass, m.source::regclass, m.columns "
                                     "FROM dpsynth.materialization_store t "
                                     "JOIN dpsynth.model_store m USING (model) "
                                     "WHERE target = $1 AND NOT is_of_former_source",
                                     ARGUMENTS(oid_argument(target)));
    if (model.count == 0 || !may_see_real_values(&model))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for table \"%s\", whose rows are not private",
                       get_rel_name(target)),
                errdetail("They are only for its owner, and for roles that may read the source of "
                          "its model."),
                errhint("To share synthetic rows, train with a private method."));
}
