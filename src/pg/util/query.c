#include "pg/util/query.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "pg/util/version.h"

#define MAX_ARGUMENTS 24

Datum result_value(const QueryResult *result, uint64 row, int column, bool *is_null)
{
    bool ignored;
    return heap_getattr(result->rows[row], column + 1, result->description,
                        is_null ? is_null : &ignored);
}

char *result_text(const QueryResult *result, uint64 row, int column)
{
    return SPI_getvalue(result->rows[row], result->description, column + 1);
}

List *result_oids(const QueryResult *result, int column)
{
    List *oids = NIL;
    for (uint64 row = 0; row < result->count; row++)
        oids = lappend_oid(oids, DatumGetObjectId(result_value(result, row, column, NULL)));
    return oids;
}

Argument oid_list_argument(const List *oids)
{
    ArrayBuildState *array = initArrayResult(OIDOID, CurrentMemoryContext, false);
    ListCell *cell;
    foreach(cell, oids)
        accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false, OIDOID,
                         CurrentMemoryContext);
    return (Argument){OIDARRAYOID, makeArrayResult(array, CurrentMemoryContext)};
}

Argument text_list_argument(const List *texts)
{
    ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;
    foreach(cell, texts)
        accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
                         CurrentMemoryContext);
    return (Argument){TEXTARRAYOID, makeArrayResult(array, CurrentMemoryContext)};
}

static QueryResult copy_result(MemoryContext destination)
{
    QueryResult result = {.count = SPI_processed};
    if (!SPI_tuptable)
        return result;
    MemoryContext previous = MemoryContextSwitchTo(destination);
    result.description = CreateTupleDescCopy(SPI_tuptable->tupdesc);
    result.rows = palloc(result.count * sizeof(HeapTuple));
    for (uint64 row = 0; row < result.count; row++)
        result.rows[row] = toast_flatten_tuple(SPI_tuptable->vals[row], result.description);
    MemoryContextSwitchTo(previous);
    return result;
}

static QueryResult execute(const char *sql, const Argument *arguments, bool read_only)
{
    Oid types[MAX_ARGUMENTS];
    Datum values[MAX_ARGUMENTS];
    char nulls[MAX_ARGUMENTS];
    int count = 0;
    for (; arguments && OidIsValid(arguments[count].type); count++) {
        if (count == MAX_ARGUMENTS)
            elog(ERROR, "too many query arguments");
        types[count] = arguments[count].type;
        values[count] = arguments[count].value;
        nulls[count] = arguments[count].is_null ? 'n' : ' ';
    }

    MemoryContext caller = CurrentMemoryContext;
    SPI_connect();
    int status = SPI_execute_with_args(sql, count, types, values, nulls, read_only, 0);
    if (status < 0)
        elog(ERROR, "query failed: %s", SPI_result_code_string(status));
    QueryResult result = copy_result(caller);
    SPI_finish();
    return result;
}

/* Most of what reads an older catalog works, such as sampling. The rest must say why it fails. */
static void advise_update(void *unused)
{
    if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
        errhint(UPDATE_HINT);
}

static QueryResult execute_as_owner(const char *sql, const Argument *arguments, bool read_only)
{
    SavedRole saved = become_role(extension_owner());
    ErrorContextCallback advice = {error_context_stack, advise_update};
    if (!catalog_is_updated())
        error_context_stack = &advice;
    QueryResult result = execute(sql, arguments, read_only);
    error_context_stack = advice.previous;
    restore_role(saved);
    return result;
}

QueryResult run_query(const char *sql, const Argument *arguments)
{
    return execute(sql, arguments, false);
}

QueryResult read_query(const char *sql)
{
    return execute(sql, NULL, true);
}

QueryResult catalog_query(const char *sql, const Argument *arguments)
{
    return execute_as_owner(sql, arguments, false);
}

QueryResult catalog_read(const char *sql, const Argument *arguments)
{
    return execute_as_owner(sql, arguments, true);
}

Query *parse_select(const char *sql)
{
    return linitial(
        pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL));
}

void pin_setting(const char *name, const char *value)
{
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

SavedRole become_role(Oid role)
{
    SavedRole saved;
    GetUserIdAndSecContext(&saved.user, &saved.security_context);
    SetUserIdAndSecContext(role, saved.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                     SECURITY_RESTRICTED_OPERATION);
    saved.settings_level = NewGUCNestLevel();
    pin_setting("search_path", "pg_catalog, pg_temp");
    return saved;
}

void restore_role(SavedRole saved)
{
    AtEOXact_GUC(false, saved.settings_level);
    SetUserIdAndSecContext(saved.user, saved.security_context);
}

/* The extension's script creates the catalog schema, so both have one owner. */
Oid extension_owner(void)
{
    HeapTuple tuple = SearchSysCache1(NAMESPACENAME, CStringGetDatum("dpsynth"));
    if (!HeapTupleIsValid(tuple))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
                errmsg("extension \"dpsynth\" is not installed in this database"));
    Oid owner = ((Form_pg_namespace)GETSTRUCT(tuple))->nspowner;
    ReleaseSysCache(tuple);
    return owner;
}
