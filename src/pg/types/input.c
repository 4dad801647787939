#include "pg/types/input.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/allowed.h"
#include "pg/types/enums.h"

static Datum call_input_function(Oid type, int32 typmod, const char *source)
{
    Oid function, parameter;
    getTypeInputInfo(type, &function, &parameter);
    return OidInputFunctionCall(function, (char *)source, parameter, typmod);
}

/* PostgreSQL splits the text, as an array of texts. */
static Datum read_array(Oid element, int32 typmod, const char *source, const List *renames)
{
    ArrayType *texts = DatumGetArrayTypeP(call_input_function(TEXTARRAYOID, -1, source));
    Datum *values;
    bool *nulls, by_value;
    int count;
    deconstruct_array(texts, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
    for (int i = 0; i < count; i++)
        if (!nulls[i])
            values[i] = read_value(element, typmod, TextDatumGetCString(values[i]), renames);
    int16 length;
    char alignment;
    get_typlenbyvalalign(element, &length, &by_value, &alignment);
    return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(texts), ARR_DIMS(texts),
                                              ARR_LBOUND(texts), element, length, by_value,
                                              alignment));
}

/* Likewise, as a record of texts. */
static Datum read_composite(Oid type, const char *source, const List *renames)
{
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
    int count = 0;
    for (int i = 0; i < fields->natts; i++)
        count += !TupleDescAttr(fields, i)->attisdropped;
    TupleDesc text_fields = CreateTemplateTupleDesc(count);
    for (int i = 0; i < count; i++)
        TupleDescInitEntry(text_fields, i + 1, NULL, TEXTOID, -1, 0);
    HeapTupleHeader texts = DatumGetHeapTupleHeader(
        call_input_function(RECORDOID, BlessTupleDesc(text_fields)->tdtypmod, source));

    Datum *values = palloc0(fields->natts * sizeof *values);
    bool *nulls = palloc(fields->natts * sizeof *nulls);
    for (int i = 0, position = 0; i < fields->natts; i++) {
        Form_pg_attribute field = TupleDescAttr(fields, i);
        nulls[i] = true;
        Datum part = field->attisdropped ? 0 : GetAttributeByNum(texts, ++position, &nulls[i]);
        if (!nulls[i])
            values[i] =
                read_value(field->atttypid, field->atttypmod, TextDatumGetCString(part), renames);
    }
    return HeapTupleGetDatum(heap_form_tuple(fields, values, nulls));
}

Datum read_value(Oid type, int32 typmod, const char *source, const List *renames)
{
    check_stack_depth();
    int32 base_typmod = typmod;
    Oid base = getBaseTypeAndTypmod(type, &base_typmod), element = get_element_type(base);
    if (renames && type_is_enum(base))
        source = current_enum_label(renames, base, source);
    bool holds_renames = renames && OidIsValid(element) && type_is_enum(getBaseType(element));
    if (input_is_allowed(type) && !holds_renames)
        return call_input_function(type, typmod, source);
    if (base != type)
        return read_value(base, base_typmod, source, holds_renames ? renames : NIL);
    if (OidIsValid(element))
        return read_array(element, typmod, source, renames);
    if (type_is_rowtype(type))
        return read_composite(type, source, renames);
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("values of type %s cannot be made without running code that a user wrote",
                   format_type_be(type)),
            errhint("Leave the column out, or train on a view that casts it to text."));
}
