#include "pg/types/types.h"

#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/transforms/columns.h"

ColumnType column_type(Oid oid, int32 typmod, Oid collation, Oid owner)
{
    ColumnType type = {.oid = oid, .typmod = typmod, .collation = collation, .base_typmod = typmod};
    type.base = getBaseTypeAndTypmod(oid, &type.base_typmod);
    type.is_text = type.base == TEXTOID || type.base == VARCHAROID || type.base == BPCHAROID;
    type.number = number_format(type.base, type.base_typmod);
    get_typlenbyval(type.base, &type.length, &type.by_value);

    Oid input, output;
    bool is_varlena;
    getTypeInputInfo(type.base, &input, &type.input_parameter);
    getTypeOutputInfo(type.base, &output, &is_varlena);
    fmgr_info(input, &type.input);
    fmgr_info(output, &type.output);
    if (func_volatile(input) != PROVOLATILE_IMMUTABLE)
        type.sandbox.time_zone = "UTC";
    Oid role = owner;
    if (step_down_for_type(owner, &role, type.base))
        type.sandbox.role = role;
    return type;
}

typedef struct Parsing {
    ColumnType *type;
    const char *text;
    int32 typmod;
    Datum value;
} Parsing;

static void call_input(void *argument)
{
    Parsing *parsing = argument;
    parsing->value = InputFunctionCall(&parsing->type->input, (char *)parsing->text,
                                       parsing->type->input_parameter, parsing->typmod);
}

static Datum parse_in(Sandbox sandbox, Parsing parsing)
{
    SandboxExit exit = enter_sandbox(sandbox);
    call_input(&parsing);
    leave_sandbox(exit);
    return parsing.value;
}

Datum parse_value(ColumnType *type, const char *text)
{
    if (type->base == TEXTOID)
        return CStringGetTextDatum(text);
    return parse_in(type->sandbox, (Parsing){type, text, type->base_typmod});
}

Datum parse_user_value(ColumnType *type, const char *text, int32 typmod)
{
    return parse_in((Sandbox){type->sandbox.role}, (Parsing){type, text, typmod});
}

bool try_parse_value(ColumnType *type, const char *text, Datum *value)
{
    Parsing parsing = {type, text, type->base_typmod};
    bool parsed = attempt_in(type->sandbox, call_input, &parsing);
    *value = parsing.value;
    return parsed;
}

char *print_value(ColumnType *type, Datum value)
{
    int level = pin_settings();
    char *text = OutputFunctionCall(&type->output, value);
    unpin_settings(level);
    return text;
}

/* varchar borrows text's operators, and the cache finds them. */
FmgrInfo *equality_function(const ColumnType *type)
{
    TypeCacheEntry *entry = lookup_type_cache(type->base, TYPECACHE_EQ_OPR_FINFO);
    return OidIsValid(entry->eq_opr_finfo.fn_oid) ? &entry->eq_opr_finfo : NULL;
}

FmgrInfo *ordering_function(const ColumnType *type)
{
    TypeCacheEntry *entry = lookup_type_cache(type->base, TYPECACHE_CMP_PROC_FINFO);
    return OidIsValid(entry->cmp_proc_finfo.fn_oid) ? &entry->cmp_proc_finfo : NULL;
}

int type_max_length(const ColumnType *type)
{
    if (type->base == NAMEOID)
        return NAMEDATALEN - 1;
    if (type->base == CHAROID)
        return 1;
    if (type->base == BITOID || type->base == VARBITOID)
        return Max(type->base_typmod, 0);
    return type->is_text ? Max(type->base_typmod - VARHDRSZ, 0) : 0;
}
