#include "pg/expr/sandbox.h"
#include "pg/transforms/columns.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/expr/row.h"

static const char *const PINNED_SETTINGS[][2] = {
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "1"},
    {"bytea_output", "hex"},
    {"lc_monetary", "C"},
    {"lc_numeric", "C"},
    {"lc_time", "C"},
    {"array_nulls", "on"},
    {"xmloption", "content"},
    {"standard_conforming_strings", "on"},
    {"transform_null_equals", "off"},
    {"quote_all_identifiers", "off"},
};

/* This runs for each value, and looking is cheaper than setting. */
static void pin_if_different(const char *name, const char *value)
{
    if (strcmp(GetConfigOption(name, false, false), value) != 0)
        pin_setting(name, value);
}

static int pin_settings_in_zone(const char *time_zone)
{
    int level = NewGUCNestLevel();
    pin_if_different("TimeZone", time_zone);
    for (int i = 0; i < COUNT_OF(PINNED_SETTINGS); i++)
        pin_if_different(PINNED_SETTINGS[i][0], PINNED_SETTINGS[i][1]);
    return level;
}

int pin_settings(void)
{
    return pin_settings_in_zone("UTC");
}

void unpin_settings(int level)
{
    AtEOXact_GUC(false, level);
}

SandboxExit enter_sandbox(Sandbox sandbox)
{
    SandboxExit exit = {0};
    if (OidIsValid(sandbox.role))
        exit.role = become_role(sandbox.role);
    if (sandbox.time_zone)
        exit.settings_level = pin_settings_in_zone(sandbox.time_zone);
    return exit;
}

void leave_sandbox(SandboxExit exit)
{
    if (exit.settings_level)
        unpin_settings(exit.settings_level);
    if (OidIsValid(exit.role.user))
        restore_role(exit.role);
}

Oid step_down(Oid owner, Oid role, Oid author)
{
    if (superuser_arg(author) || !has_privs_of_role(owner, author))
        return role;
    if (has_privs_of_role(role, author))
        return author;
    if (!has_privs_of_role(author, role))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("an expression or type mixes the code of roles \"%s\" and \"%s\", and "
                       "neither has the other's rights",
                       GetUserNameFromId(role, false), GetUserNameFromId(author, false)),
                errhint("Give its functions and domains one owner."));
    return role;
}

/* Not DomainHasConstraints, which plans them and so runs their constant parts as the caller. */
static bool has_constraints(Oid domain)
{
    return domain_checks(domain, makeVar(1, 1, domain, -1, InvalidOid, 0)) != NIL;
}

static bool step_down_for_fields(Oid owner, Oid *role, Oid type)
{
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
    bool found = false;
    for (int i = 0; i < fields->natts; i++)
        if (!TupleDescAttr(fields, i)->attisdropped)
            found |= step_down_for_type(owner, role, TupleDescAttr(fields, i)->atttypid);
    return found;
}

bool step_down_for_type(Oid owner, Oid *role, Oid type)
{
    check_stack_depth();
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", type);
    FormData_pg_type form = *(Form_pg_type)GETSTRUCT(tuple);
    ReleaseSysCache(tuple);

    switch (form.typtype) {
    case TYPTYPE_DOMAIN:
        if (!has_constraints(type))
            return step_down_for_type(owner, role, form.typbasetype);
        *role = step_down(owner, *role, form.typowner);
        step_down_for_type(owner, role, form.typbasetype);
        return true;
    case TYPTYPE_COMPOSITE:
        return step_down_for_fields(owner, role, type);
    case TYPTYPE_RANGE:
        return step_down_for_type(owner, role, get_range_subtype(type));
    case TYPTYPE_MULTIRANGE:
        return step_down_for_type(owner, role, get_multirange_range(type));
    default:
        return OidIsValid(form.typelem) && step_down_for_type(owner, role, form.typelem);
    }
}

static bool blames_input(int sqlstate)
{
    int category = ERRCODE_TO_CATEGORY(sqlstate);
    return category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           category == ERRCODE_PLPGSQL_ERROR || sqlstate == ERRCODE_SYNTAX_ERROR ||
           sqlstate == ERRCODE_FEATURE_NOT_SUPPORTED;
}

/* By itself, enough only for C functions that hold nothing but memory. */
static bool attempt(void (*body)(void *), void *argument, pg_tz *zone)
{
    pg_tz *session_zone = session_timezone;
    MemoryContext context = CurrentMemoryContext;
    uint32 holdoff = InterruptHoldoffCount; /* raising an error resets it */
    volatile bool accepted = true;
    PG_TRY();
    {
        session_timezone = zone;
        body(argument);
        session_timezone = session_zone;
    }
    PG_CATCH();
    {
        session_timezone = session_zone;
        if (!blames_input(geterrcode()))
            PG_RE_THROW();
        MemoryContextSwitchTo(context);
        FlushErrorState();
        InterruptHoldoffCount = holdoff;
        accepted = false;
    }
    PG_END_TRY();
    return accepted;
}

static bool attempt_in_subtransaction(void (*body)(void *), void *argument)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    volatile bool accepted = false;
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        accepted = attempt(body, argument, session_timezone);
    }
    PG_FINALLY();
    {
        if (accepted)
            ReleaseCurrentSubTransaction();
        else
            RollbackAndReleaseCurrentSubTransaction();
        MemoryContextSwitchTo(context);
        CurrentResourceOwner = owner;
    }
    PG_END_TRY();
    return accepted;
}

bool attempt_in(Sandbox sandbox, void (*body)(void *), void *argument)
{
    if (!OidIsValid(sandbox.role) && (sandbox.only_zone || !sandbox.time_zone))
        return attempt(body, argument, sandbox.only_zone ? sandbox.only_zone : session_timezone);
    SandboxExit exit = enter_sandbox(sandbox);
    bool accepted = true;
    if (!OidIsValid(sandbox.role))
        accepted = attempt(body, argument, session_timezone);
    else if (!IsInParallelMode())
        accepted = attempt_in_subtransaction(body, argument);
    else /* there are no subtransactions, so an error in a user's function ends the query */
        body(argument);
    leave_sandbox(exit);
    return accepted;
}
