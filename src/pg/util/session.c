#include "pg/util/session.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"

#include "pg/util/names.h"
#include "pg/util/query.h"

typedef struct config_generic Setting;

/* pg_settings leaves out those of applications, which are the ones that policies read. */
static List *all_settings(void)
{
#if PG_VERSION_NUM >= 160000
    int count;
    Setting **settings = get_guc_variables(&count);
#else
    int count = GetNumConfigOptions();
    Setting **settings = get_guc_variables();
#endif
    List *list = NIL;
    for (int index = 0; index < count; index++)
        list = lappend(list, settings[index]);
    return list;
}

static bool is_custom(const Setting *setting)
{
    return strchr(setting->name, '.');
}

/* Roles and the transaction's own properties are not reset with the rest, and do not travel. */
static bool is_changed(const Setting *setting)
{
    return setting->source >= PGC_S_GLOBAL && !(setting->flags & GUC_NO_RESET_ALL);
}

static bool is_named(const Setting *setting, const char *name)
{
    return strcmp(setting->name, name) == 0;
}

/* Some count even if unchanged, since the role that a worker connects as may have changed them. */
static bool matters_to_job(const Setting *setting)
{
    return is_custom(setting) || is_changed(setting) || is_named(setting, "search_path") ||
           is_named(setting, "transaction_timeout") ||
           is_named(setting, "session_preload_libraries");
}

static bool is_own(const Setting *setting)
{
    return strncmp(setting->name, "dpsynth.", strlen("dpsynth.")) == 0;
}

static bool is_safe_to_keep(const Setting *setting)
{
    return (is_own(setting) && is_changed(setting)) || is_named(setting, "search_path");
}

static Datum collect_settings(GucContext context, bool (*matters)(const Setting *))
{
    List *pairs = NIL;
    ListCell *cell;
    foreach(cell, all_settings()) {
        const Setting *setting = lfirst(cell);
        if (setting->context != context || !matters(setting))
            continue;
        const char *value = GetConfigOption(setting->name, false, false);
        if (value)
            pairs = lappend(pairs, psprintf("%s=%s", setting->name, value));
    }
    return text_list_argument(pairs).value;
}

Datum session_settings(GucContext context)
{
    return collect_settings(context, matters_to_job);
}

Datum lasting_settings(void)
{
    return collect_settings(PGC_USERSET, is_safe_to_keep);
}

Datum custom_setting_names(void)
{
    List *names = NIL;
    ListCell *cell;
    foreach(cell, all_settings()) {
        const Setting *setting = lfirst(cell);
        if (setting->context == PGC_USERSET && is_custom(setting) && is_changed(setting) &&
            !is_own(setting))
            names = lappend(names, (char *)setting->name);
    }
    return text_list_argument(names).value;
}

void apply_settings(Datum settings, GucContext context)
{
    ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(settings), 0, NULL);
    Datum item;
    for (bool is_null; array_iterate(items, &item, &is_null);) {
        char *name = TextDatumGetCString(item);
        char *value = name + strcspn(name, "=");
        *value++ = 0;
        /* A library loaded since may have made it privileged, so set only what differs. */
        const char *present = GetConfigOption(name, true, false);
        if (!present || strcmp(present, value) != 0)
            set_config_option(name, value, context, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
}

void forget_login_settings(void)
{
    ListCell *cell;
    foreach(cell, all_settings()) {
        const Setting *setting = lfirst(cell);
        if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) &&
            (setting->source == PGC_S_USER || setting->source == PGC_S_DATABASE_USER))
            SetConfigOption(setting->name, "", PGC_USERSET, PGC_S_SESSION);
    }
}

/* A scan of the source with its views and the current user's policies spliced in. */
static Node *expanded_scan(Oid source)
{
    return (Node *)parse_select(psprintf("SELECT * FROM %s", relation_sql_name(source)));
}

/*
 * PARALLEL SAFE is the promise that another process with the same roles and settings gets the same
 * result. Users' functions lack it by default, so it is asked of them only where they guard rows.
 */
static bool is_tied_to_connection(Oid function, void *guarding)
{
    char volatility = func_volatile(function);
    if (volatility == PROVOLATILE_IMMUTABLE || func_parallel(function) == PROPARALLEL_SAFE)
        return false;
    return function < FirstNormalObjectId ? volatility == PROVOLATILE_STABLE : *(bool *)guarding;
}

static bool uses_connection(Node *node, void *guarding)
{
    if (!node)
        return false;
    if (IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (RangeTblEntry *)node;
        bool in_guard = true;
        return uses_connection((Node *)entry->securityQuals, &in_guard) ||
               (entry->security_barrier && uses_connection((Node *)entry->subquery, &in_guard));
    }
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, uses_connection, guarding, QTW_EXAMINE_RTES_BEFORE);
    return check_functions_in_node(node, is_tied_to_connection, guarding) ||
           expression_tree_walker(node, uses_connection, guarding);
}

bool rows_depend_on_connection(Oid source)
{
    bool in_guard = false;
    return uses_connection(expanded_scan(source), &in_guard);
}

bool rows_depend_on_session(Oid source)
{
    return contain_mutable_functions(expanded_scan(source));
}
