/* A column's type: how its values are parsed, printed and compared. */
#pragma once

#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"

#include "pg/types/numbers.h"

#define MAX_LABEL_BYTES 1024

typedef struct ColumnType {
    Oid oid, collation;
    int32 typmod;
    /* Under any domains. Values are made as this type, and the domains' checks judge them. */
    Oid base;
    int32 base_typmod;
    int16 length;
    bool by_value;
    bool is_text; /* the datum's bytes are its text form */
    FmgrInfo input, output;
    Oid input_parameter;
    bool input_needs_settings;
    bool is_allowed;    /* its values can be made and compared without code that a user wrote */
    bool holds_domain;  /* among its elements or fields */
    List *enum_renames; /* since the texts that are parsed were stored; see pg/types/enums.h */
    NumberFormat number;
} ColumnType;

ColumnType column_type(Oid type, int32 typmod, Oid collation);

/* From the text form under pinned settings. Raises the type's own error. */
Datum parse_value(ColumnType *type, const char *text);
bool try_parse_value(ColumnType *type, const char *text, Datum *value);
/* From what a user wrote, under the session's settings; `typmod` may be -1. */
Datum parse_user_value(ColumnType *type, const char *text, int32 typmod);
/* The text form under pinned settings. */
char *print_value(ColumnType *type, Datum value);

/* The elements of an array that are not NULL, as text under the current settings. */
List *element_texts(Datum array);

/* NULL if the type has no such function, or none that is allowed. */
FmgrInfo *equality_function(const ColumnType *type);
FmgrInfo *ordering_function(const ColumnType *type);

/* In characters; 0 if there is no limit. */
int type_max_length(const ColumnType *type);
