#include "pg/types/types.h"

#include "catalog/pg_proc.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/allowed.h"
#include "pg/types/input.h"
#include "pg/util/attempt.h"
#include "pg/util/pinned.h"

ColumnType column_type(Oid oid, int32 typmod, Oid collation)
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
    type.input_needs_settings = func_volatile(input) != PROVOLATILE_IMMUTABLE;
    type.is_allowed = values_are_allowed(type.base);
    type.holds_domain = holds_domain(type.base);
    return type;
}

/* A domain can gain a check at any time, so a type that holds one is judged for each value. */
static Datum read_text(ColumnType *type, const char *text, int32 typmod, const List *renames)
{
    if (type->holds_domain || renames || !type->is_allowed)
        return read_value(type->base, typmod, text, renames);
    return InputFunctionCall(&type->input, (char *)text, type->input_parameter, typmod);
}

Datum parse_value(ColumnType *type, const char *text)
{
    if (type->base == TEXTOID)
        return CStringGetTextDatum(text);
    int level = type->input_needs_settings ? pin_settings() : 0;
    Datum value = read_text(type, text, type->base_typmod, type->enum_renames);
    if (level)
        unpin_settings(level);
    return value;
}

Datum parse_user_value(ColumnType *type, const char *text, int32 typmod)
{
    return read_text(type, text, typmod, NIL);
}

typedef struct Parsing {
    ColumnType *type;
    const char *text;
    Datum value;
} Parsing;

static void run_parsing(void *argument)
{
    Parsing *parsing = argument;
    parsing->value = parse_value(parsing->type, parsing->text);
}

bool try_parse_value(ColumnType *type, const char *text, Datum *value)
{
    Parsing parsing = {type, text};
    bool parsed = attempt(run_parsing, &parsing);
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

List *element_texts(Datum array)
{
    ArrayType *flat = DatumGetArrayTypeP(array);
    Oid output;
    bool is_varlena;
    getTypeOutputInfo(ARR_ELEMTYPE(flat), &output, &is_varlena);
    ArrayIterator elements = array_create_iterator(flat, 0, NULL);
    List *texts = NIL;
    Datum element;
    for (bool is_null; array_iterate(elements, &element, &is_null);)
        if (!is_null)
            texts = lappend(texts, OidOutputFunctionCall(output, element));
    return texts;
}

/* varchar borrows text's operators, and the cache finds them. */
FmgrInfo *equality_function(const ColumnType *type)
{
    TypeCacheEntry *entry = lookup_type_cache(type->base, TYPECACHE_EQ_OPR_FINFO);
    return type->is_allowed && OidIsValid(entry->eq_opr_finfo.fn_oid) ? &entry->eq_opr_finfo : NULL;
}

FmgrInfo *ordering_function(const ColumnType *type)
{
    TypeCacheEntry *entry = lookup_type_cache(type->base, TYPECACHE_CMP_PROC_FINFO);
    return type->is_allowed && OidIsValid(entry->cmp_proc_finfo.fn_oid) ? &entry->cmp_proc_finfo
                                                                        : NULL;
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
