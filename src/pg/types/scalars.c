#include "pg/types/scalars.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "datatype/timestamp.h"

#include "base/common.h"
#include "model/timeline.h"

/* Longer values all count as one, and are not fetched. */
#define MAX_HASHED_BYTES (16 * MAX_LABEL_BYTES)

double steps_per_scalar(const NumberFormat *format)
{
    if (is_calendar(format))
        return (double)USECS_PER_DAY / (double)format->step_microseconds;
    return format->steps_per_unit;
}

/* A whole number that a double holds exactly, and the same on any CPU. */
static double hash_text(const char *text, size_t length, bool ignores_case)
{
    uint64 hash = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = text[i];
        hash = (hash + (ignores_case ? pg_ascii_tolower(byte) : byte)) * GOLDEN_RATIO_BITS;
        hash ^= hash >> 29;
    }
    return (double)(scramble(hash) >> 12);
}

double scalar_of(ColumnType *type, Datum value, bool is_null)
{
    if (is_null)
        return NAN;
    if (is_number(&type->number)) {
        double scalar = number_from_datum(&type->number, value) / steps_per_scalar(&type->number);
        return isfinite(scalar) ? CLAMP(scalar, -MAX_SCALAR, MAX_SCALAR) : NAN;
    }
    if (type->length == -1 && toast_raw_datum_size(value) > MAX_HASHED_BYTES)
        return 0;
    if (type->base == TEXTOID || type->base == VARCHAROID) {
        const text *stored = DatumGetTextPP(value);
        return hash_text(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored), false);
    }
    /* char(n) ignores its padding, and a type from an extension may ignore case. */
    const char *printed = OutputFunctionCall(&type->output, value);
    size_t length = strlen(printed);
    while (length > 0 && printed[length - 1] == ' ')
        length--;
    return hash_text(printed, length, type->base >= FirstNormalObjectId && !type->by_value);
}

Datum scalar_datum(const ColumnType *type, double scalar)
{
    const NumberFormat *format = &type->number;
    double number = scalar * steps_per_scalar(format);
    if (is_calendar(format) && format->type != DATEOID)
        number = rint(scalar * SECONDS_PER_DAY) * format->steps_per_unit;
    return number_to_datum(format, format->whole ? rint(number) : number);
}

bool convert_value(ColumnType *from, ColumnType *to, Datum *value)
{
    if (from->base == to->base && (to->base_typmod < 0 || from->base_typmod == to->base_typmod))
        return true;
    if (!is_number(&from->number) || !is_number(&to->number))
        return try_parse_value(to, print_value(from, *value), value);
    double scalar = scalar_of(from, *value, false);
    if (isnan(scalar))
        return false;
    *value = scalar_datum(to, scalar);
    return scalar_of(to, *value, false) == scalar;
}
