#include "pg/types/formats.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "pg/util/attempt.h"
#include "pg/util/pinned.h"

#define MAX_TEXT_BYTES 128
#define WHOLE_DIGITS 15
#define MAX_DECIMALS 15
#define DIGITS "0123456789"

static _Noreturn void refuse_pattern(const char *pattern)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("format \"%s\" cannot both write and read a date, a time or a number", pattern),
            errhint("Write it as for to_char, such as \"DD/MM/YYYY HH24:MI\", or for a number "
                    "such as \"$#,##0.00\"."));
}

static TextFormat number_text_format(const char *pattern)
{
    const char *next = strchr(pattern, '#');
    TextFormat format = {.prefix = pnstrdup(pattern, next++ - pattern)};
    if (*next && strchr(".,' ", *next) && strncmp(next + 1, "##0", 3) == 0) {
        format.group = *next;
        next += 3;
    }
    if (*next++ != '0')
        refuse_pattern(pattern);
    int decimals = 0;
    if ((*next == '.' || *next == ',') && *next != format.group && strspn(next + 1, "0#") > 0) {
        format.point = *next++;
        format.least_decimals = (int)strspn(next, "0");
        decimals = format.least_decimals + (int)strspn(next + format.least_decimals, "#");
    }
    format.suffix = next + decimals;
    if (decimals > MAX_DECIMALS || strpbrk(format.suffix, DIGITS "#") ||
        strpbrk(format.prefix, DIGITS))
        refuse_pattern(pattern);
    format.type = column_type(NUMERICOID, ((WHOLE_DIGITS + decimals) << 16 | decimals) + VARHDRSZ,
                              InvalidOid);
    format.min = format.type.number.min;
    format.max = format.type.number.max;
    return format;
}

static char *write_timestamp(const text *pattern, Timestamp moment)
{
    return TextDatumGetCString(DirectFunctionCall2Coll(
        timestamp_to_char, C_COLLATION_OID, TimestampGetDatum(moment), PointerGetDatum(pattern)));
}

static Timestamp start_of_year(int year)
{
    return (date2j(year, 1, 1) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
}

/* Whether a moment that lies this far from the start of 2001 is written differently. */
static bool shows(const text *pattern, int64 microseconds)
{
    Timestamp moment = start_of_year(2001);
    return strcmp(write_timestamp(pattern, moment),
                  write_timestamp(pattern, moment + microseconds)) != 0;
}

/* What the pattern holds is found by trying it, so that only PostgreSQL knows its language. */
static TextFormat time_text_format(const char *pattern)
{
    TextFormat format = {.time_pattern = cstring_to_text(pattern)};
    bool has_date = shows(format.time_pattern, start_of_year(2002) - start_of_year(2001));
    bool has_time = shows(format.time_pattern, USECS_PER_DAY - 1);
    if (!has_date && !has_time)
        refuse_pattern(pattern);
    int precision = 0;
    for (int64 part = USECS_PER_SEC; part > 1 && shows(format.time_pattern, part - 1); part /= 10)
        precision++;
    format.type = column_type(!has_time  ? DATEOID
                              : has_date ? TIMESTAMPOID
                                         : TIMEOID,
                              has_time ? precision : -1, InvalidOid);
    bool has_century = shows(format.time_pattern, start_of_year(2401) - start_of_year(2001));
    double step = (double)format.type.number.step_microseconds;
    format.min = has_date ? (double)start_of_year(has_century ? 1 : 1970) / step : 0;
    Timestamp end = has_date ? start_of_year(has_century ? 10000 : 2070) : USECS_PER_DAY;
    format.max = floor(nextafter((double)end / step, 0));
    return format;
}

TextFormat open_text_format(const char *pattern)
{
    if (strlen(pattern) > MAX_TEXT_BYTES)
        refuse_pattern(pattern);
    TextFormat format =
        strchr(pattern, '#') ? number_text_format(pattern) : time_text_format(pattern);
    Datum value = number_to_datum(&format.type.number, 12345);
    char *written = write_formatted(&format, value);
    if (!read_formatted(&format, written, strlen(written), &value) ||
        strcmp(write_formatted(&format, value), written) != 0)
        refuse_pattern(pattern);
    return format;
}

static bool skip(const char **next, const char *expected)
{
    bool is_there = strncmp(*next, expected, strlen(expected)) == 0;
    *next += is_there ? strlen(expected) : 0;
    return is_there;
}

/* Marks between thousands may be missing, and there may be any number of decimals. */
static bool read_number(const TextFormat *format, const char *next, Datum *value)
{
    char plain[MAX_TEXT_BYTES + 2], *end = plain;
    bool is_negative = skip(&next, "-");
    if (!skip(&next, format->prefix))
        return false;
    *end++ = is_negative || skip(&next, "-") ? '-' : '+';
    for (size_t run = strspn(next, DIGITS); run > 0;) {
        end = (char *)memcpy(end, next, run) + run;
        next += run;
        run = *next && *next == format->group && strspn(next + 1, DIGITS) == 3 ? 3 : 0;
        next += run > 0;
    }
    /* With one digit to spare, rounding cannot overflow. */
    if (end == plain + 1 || end - plain > WHOLE_DIGITS)
        return false;
    size_t decimals = *next && *next == format->point ? strspn(next + 1, DIGITS) : 0;
    if (decimals > 0) {
        *end++ = '.';
        end = (char *)memcpy(end, next + 1, decimals) + decimals;
        next += 1 + decimals;
    }
    *end = 0;
    if (strcmp(next, format->suffix) != 0)
        return false;
    *value = DirectFunctionCall3(numeric_in, CStringGetDatum(plain), ObjectIdGetDatum(InvalidOid),
                                 Int32GetDatum(format->type.typmod));
    return true;
}

typedef struct Reading {
    const text *source, *pattern;
    Timestamp moment;
} Reading;

static void read_timestamp(void *argument)
{
    Reading *reading = argument;
    Datum local =
        DirectFunctionCall2Coll(to_timestamp, C_COLLATION_OID, PointerGetDatum(reading->source),
                                PointerGetDatum(reading->pattern));
    reading->moment = DatumGetTimestamp(local);
}

/* to_timestamp fills in whatever a text lacks, so a short one must not reach it. */
static bool read_time(const TextFormat *format, const char *source, Datum *value)
{
    if (!strpbrk(source, DIGITS) || 3 * strlen(source) < VARSIZE_ANY_EXHDR(format->time_pattern))
        return false;
    Reading reading = {cstring_to_text(source), format->time_pattern};
    int level = strcmp(pg_get_timezone_name(session_timezone), "UTC") == 0 ? 0 : pin_settings();
    bool is_read = attempt(read_timestamp, &reading);
    if (level)
        unpin_settings(level);
    if (format->type.base == TIMEOID)
        reading.moment = (reading.moment % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY;
    double steps = floor((double)reading.moment / (double)format->type.number.step_microseconds);
    *value = number_to_datum(&format->type.number, steps);
    return is_read && steps >= format->min && steps <= format->max;
}

bool read_formatted(const TextFormat *format, const char *source, size_t length, Datum *value)
{
    for (; length > 0 && *source == ' '; length--)
        source++;
    while (length > 0 && source[length - 1] == ' ')
        length--;
    if (length > MAX_TEXT_BYTES)
        return false;
    char copy[MAX_TEXT_BYTES + 1] = {0};
    memcpy(copy, source, length);
    return format->time_pattern ? read_time(format, copy, value) : read_number(format, copy, value);
}

static char *write_number(const TextFormat *format, Datum value)
{
    const char *plain = DatumGetCString(DirectFunctionCall1(numeric_out, value));
    StringInfoData written = {palloc(MAX_TEXT_BYTES), .maxlen = MAX_TEXT_BYTES};
    appendStringInfoString(&written, skip(&plain, "-") ? "-" : "");
    appendStringInfoString(&written, format->prefix);
    for (size_t left = strcspn(plain, "."); left > 0; left--) {
        appendStringInfoCharMacro(&written, *plain++);
        if (format->group && left > 1 && left % 3 == 1)
            appendStringInfoChar(&written, format->group);
    }
    int decimals = skip(&plain, ".") ? (int)strlen(plain) : 0;
    while (decimals > format->least_decimals && plain[decimals - 1] == '0')
        decimals--;
    if (decimals > 0) {
        appendStringInfoChar(&written, format->point);
        appendBinaryStringInfo(&written, plain, decimals);
    }
    appendStringInfoString(&written, format->suffix);
    return written.data;
}

char *write_formatted(const TextFormat *format, Datum value)
{
    if (!format->time_pattern)
        return write_number(format, value);
    if (format->type.base == DATEOID)
        value = DirectFunctionCall1(date_timestamp, value);
    return write_timestamp(format->time_pattern, DatumGetTimestamp(value));
}
