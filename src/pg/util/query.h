/* Running SQL on the extension's private tables, and switching rights and settings safely. */
#pragma once

#include "postgres.h"

#include "access/htup.h"
#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"

typedef struct Argument {
    Oid type; /* InvalidOid ends a list */
    Datum value;
    bool is_null;
} Argument;

#define ARGUMENTS(...) ((const Argument[]){__VA_ARGS__, {InvalidOid}})

static inline Argument text_argument(const char *text)
{
    return (Argument){TEXTOID, text ? CStringGetTextDatum(text) : 0, !text};
}

/* InvalidOid is passed as NULL. */
static inline Argument oid_argument(Oid oid)
{
    return (Argument){OIDOID, ObjectIdGetDatum(oid), !OidIsValid(oid)};
}

static inline Argument bigint_argument(int64 number)
{
    return (Argument){INT8OID, Int64GetDatum(number)};
}

static inline Argument double_argument(double number)
{
    return (Argument){FLOAT8OID, Float8GetDatum(number)};
}

static inline Argument bool_argument(bool flag)
{
    return (Argument){BOOLOID, BoolGetDatum(flag)};
}

static inline Argument bytes_argument(const uint8_t *bytes, size_t length)
{
    return (Argument){BYTEAOID,
                      PointerGetDatum(cstring_to_text_with_len((const char *)bytes, (int)length))};
}

/* An oid[], from a list of OIDs. */
Argument oid_list_argument(const List *oids);
/* A text[], from a list of C strings. */
Argument text_list_argument(const List *texts);

/* Lives in the caller's memory context, with nothing left in TOAST. */
typedef struct QueryResult {
    uint64 count; /* rows returned, or changed */
    HeapTuple *rows;
    TupleDesc description;
} QueryResult;

/* Columns count from 0. `is_null` may be NULL; a NULL value is then a zero Datum. */
Datum result_value(const QueryResult *result, uint64 row, int column, bool *is_null);
/* Any type as text; NULL for NULL. */
char *result_text(const QueryResult *result, uint64 row, int column);
/* A whole column of OIDs. */
List *result_oids(const QueryResult *result, int column);

/* Runs SQL as the current user. `arguments` may be NULL. */
QueryResult run_query(const char *sql, const Argument *arguments);
/* The same for a plain SELECT, on the active snapshot. */
QueryResult read_query(const char *sql);

/* Runs SQL as the extension's owner. It must not touch any object that users control. */
QueryResult catalog_query(const char *sql, const Argument *arguments);
/* The same for a plain SELECT, on the active snapshot: safe on a standby and in a parallel plan. */
QueryResult catalog_read(const char *sql, const Argument *arguments);

/* One SELECT, with its views and the current user's policies spliced in. */
Query *parse_select(const char *sql);

/* Sets what any user may set, until the current level of settings (NewGUCNestLevel) is left. */
void pin_setting(const char *name, const char *value);

/* What to go back to. An error restores it too, by aborting the (sub)transaction. */
typedef struct SavedRole {
    Oid user;
    int security_context;
    int settings_level;
} SavedRole;

/* Becomes `role` in a security-restricted operation, with search_path = pg_catalog, pg_temp. */
SavedRole become_role(Oid role);
void restore_role(SavedRole saved);

Oid extension_owner(void);
