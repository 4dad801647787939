#include "pg/types/numbers.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "base/common.h"

#define LARGEST_INT64 0x1.fffffffffffffp62
#define USECS_PER_MONTH (USECS_PER_DAY * DAYS_PER_MONTH)
/* Bins room for rounding to the 15 digits with which a double becomes a numeric. */
#define BELOW_ROUNDING (1 - 1e-14)
#define MAX_COUNTED_DECIMALS 6

static void set_range(NumberFormat *format, double min, double max)
{
    format->min = min;
    format->max = max;
}

static void set_numeric_range(NumberFormat *format)
{
    double largest = DBL_MAX * BELOW_ROUNDING;
    format->whole = false;
    if (format->typmod >= VARHDRSZ) {
        int digits = (format->typmod - VARHDRSZ) >> 16;
        int scale = typmod_scale(format->typmod);
        format->whole = scale >= 0 && (scale <= MAX_COUNTED_DECIMALS || digits <= DBL_DIG) &&
                        scale <= DBL_MAX_10_EXP;
        double limit = pow(10, digits - scale) - pow(10, -scale);
        if (format->whole) {
            format->decimals = scale;
            format->steps_per_unit = pow(10, scale);
            limit = pow(10, digits) - 1;
        }
        largest =
            fmin(largest, format->whole && digits <= DBL_DIG ? limit : limit * BELOW_ROUNDING);
    }
    set_range(format, -largest, largest);
}

static int64 microseconds_of_precision(int precision)
{
    return precision < 0 || precision >= 6 ? 1 : (int64)pow(10, 6 - precision);
}

static int64 interval_step(int32 typmod)
{
    int fields = typmod < 0 ? INTERVAL_FULL_RANGE : INTERVAL_RANGE(typmod);
    if (fields & INTERVAL_MASK(SECOND))
        return microseconds_of_precision(typmod < 0 ? -1 : INTERVAL_PRECISION(typmod));
    if (fields & INTERVAL_MASK(MINUTE))
        return USECS_PER_MINUTE;
    if (fields & INTERVAL_MASK(HOUR))
        return USECS_PER_HOUR;
    if (fields & INTERVAL_MASK(DAY))
        return USECS_PER_DAY;
    return fields & INTERVAL_MASK(MONTH) ? USECS_PER_MONTH : USECS_PER_MONTH * MONTHS_PER_YEAR;
}

static void set_time_range(NumberFormat *format, int64 step, double first, double last)
{
    format->step_microseconds = step;
    format->steps_per_unit = fmax(1, (double)USECS_PER_SEC / (double)step);
    set_range(format, ceil(first / (double)step), floor(last / (double)step));
}

NumberFormat number_format(Oid base_type, int32 typmod)
{
    NumberFormat format = {.type = base_type, .typmod = typmod, .whole = true, .steps_per_unit = 1};
    switch (base_type) {
    case INT2OID:
        set_range(&format, PG_INT16_MIN, PG_INT16_MAX);
        break;
    case INT4OID:
        set_range(&format, PG_INT32_MIN, PG_INT32_MAX);
        break;
    case MONEYOID:
        format.steps_per_unit = 100;
        /* fall through */
    case INT8OID:
        set_range(&format, -LARGEST_INT64, LARGEST_INT64);
        break;
    case FLOAT4OID:
    case FLOAT8OID:
        format.whole = false;
        format.max = base_type == FLOAT4OID ? FLT_MAX : DBL_MAX;
        format.min = -format.max;
        break;
    case NUMERICOID:
        set_numeric_range(&format);
        break;
    case DATEOID:
        format.step_microseconds = USECS_PER_DAY;
        set_range(&format, -POSTGRES_EPOCH_JDATE, DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1);
        break;
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        /* A day inside the type's range, so that any time zone can print the value. */
        set_time_range(&format, microseconds_of_precision(typmod),
                       (double)(MIN_TIMESTAMP + USECS_PER_DAY),
                       (double)(END_TIMESTAMP - USECS_PER_DAY));
        break;
    case TIMEOID:
    case TIMETZOID:
        set_time_range(&format, microseconds_of_precision(typmod), 0, USECS_PER_DAY);
        break;
    case INTERVALOID:
        set_time_range(&format, interval_step(typmod), -9e18, 9e18);
        break;
    default:
        format.type = InvalidOid;
    }
    if (is_number(&format) && format.whole && get_typbyval(base_type))
        format.datum_step = base_type == DATEOID ? 1 : Max(format.step_microseconds, 1);
    return format;
}

static void add_step(Feature *feature, double step)
{
    if (feature->whole && (step <= 1 || step > feature->max))
        return;
    if (feature->step_count == MAX_STEPS)
        memmove(feature->steps, feature->steps + 1, --feature->step_count * sizeof(double));
    feature->steps[feature->step_count++] = step;
}

Feature number_feature(const NumberFormat *format)
{
    static const int64 TIME_STEPS[] = {1000,
                                       USECS_PER_SEC,
                                       USECS_PER_MINUTE,
                                       5 * USECS_PER_MINUTE,
                                       15 * USECS_PER_MINUTE,
                                       30 * USECS_PER_MINUTE,
                                       USECS_PER_HOUR,
                                       USECS_PER_DAY};
    static const double DECIMAL_STEPS[] = {1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1000};
    Feature feature = {FEATURE_NUMBER, .whole = format->whole, .min = format->min,
                       .max = format->max};
    if (format->step_microseconds)
        for (int i = 0; i < COUNT_OF(TIME_STEPS); i++)
            add_step(&feature, (double)TIME_STEPS[i] / (double)format->step_microseconds);
    else if (format->whole)
        for (int power = 1; pow(10, power) <= 1000 * format->steps_per_unit; power++)
            add_step(&feature, pow(10, power));
    else
        for (int i = 0; i < COUNT_OF(DECIMAL_STEPS); i++)
            add_step(&feature, DECIMAL_STEPS[i]);
    return feature;
}

bool is_calendar(const NumberFormat *format)
{
    return format->type == DATEOID || format->type == TIMESTAMPOID ||
           format->type == TIMESTAMPTZOID;
}

/* 0.1 in single precision becomes the double 0.1, as it prints. */
static double widen(float value)
{
    if (!isfinite(value) || value == rintf(value))
        return value;
    char digits[FLOAT_SHORTEST_DECIMAL_LEN];
    float_to_shortest_decimal_buf(value, digits);
    return strtod(digits, NULL);
}

static double numeric_number(const NumberFormat *format, Datum value)
{
    double number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    if (isnan(number) || (isinf(number) && numeric_is_inf(DatumGetNumeric(value))))
        return number;
    number = CLAMP(number * format->steps_per_unit, -DBL_MAX, DBL_MAX);
    bool is_on_step = fabs(number - rint(number)) <= 2 * DBL_EPSILON * fabs(number);
    return format->whole && is_on_step ? rint(number) : number;
}

static double count_steps(const NumberFormat *format, int64 microseconds)
{
    int64 step = format->step_microseconds, steps = microseconds / step;
    return (double)steps + (double)(microseconds % step) / (double)step;
}

/* Months have 30 days, as in PostgreSQL's comparisons. */
static double interval_number(const NumberFormat *format, const Interval *interval)
{
#if PG_VERSION_NUM >= 170000
    if (INTERVAL_NOT_FINITE(interval))
        return INTERVAL_IS_NOBEGIN(interval) ? -INFINITY : INFINITY;
#endif
    double days = (double)interval->month * DAYS_PER_MONTH + interval->day;
    return days * USECS_PER_DAY / (double)format->step_microseconds +
           count_steps(format, interval->time);
}

static int64 time_in_utc(const TimeTzADT *time)
{
    return (time->time + time->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
}

double number_from_datum(const NumberFormat *format, Datum value)
{
    switch (format->type) {
    case INT2OID:
        return DatumGetInt16(value);
    case INT4OID:
        return DatumGetInt32(value);
    case FLOAT4OID:
        return widen(DatumGetFloat4(value));
    case FLOAT8OID:
        return DatumGetFloat8(value);
    case NUMERICOID:
        return numeric_number(format, value);
    case DATEOID:
        if (DATE_NOT_FINITE(DatumGetDateADT(value)))
            return DATE_IS_NOBEGIN(DatumGetDateADT(value)) ? -INFINITY : INFINITY;
        return DatumGetDateADT(value);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)))
            return TIMESTAMP_IS_NOBEGIN(DatumGetTimestamp(value)) ? -INFINITY : INFINITY;
        return count_steps(format, DatumGetTimestamp(value));
    case TIMEOID:
        return count_steps(format, DatumGetTimeADT(value));
    case TIMETZOID:
        return count_steps(format, time_in_utc(DatumGetTimeTzADTP(value)));
    case INTERVALOID:
        return interval_number(format, DatumGetIntervalP(value));
    default:
        return (double)DatumGetInt64(value);
    }
}

/* The shortest of a few decimal forms that is exactly the number, without printing it. */
static Numeric exact_decimal(double number)
{
    double scale = 1;
    for (int decimals = 0; decimals <= MAX_COUNTED_DECIMALS && fabs(number) * scale < 1e15;
         decimals++) {
        double digits = rint(number * scale);
        if (digits / scale == number)
            return int64_div_fast_to_numeric((int64)digits, decimals);
        scale *= 10;
    }
    return NULL;
}

static Datum numeric_datum(const NumberFormat *format, double number)
{
    if (format->whole && fabs(number) <= LARGEST_INT64)
        return NumericGetDatum(int64_div_fast_to_numeric((int64)number, format->decimals));
    Numeric exact = format->whole ? NULL : exact_decimal(number);
    Datum value = exact ? NumericGetDatum(exact)
                        : DirectFunctionCall1(float8_numeric,
                                              Float8GetDatum(number / format->steps_per_unit));
    if (format->typmod < 0)
        return value;
    return DirectFunctionCall2(numeric, value, Int32GetDatum(format->typmod));
}

static Datum interval_datum(const NumberFormat *format, double number)
{
    Interval *interval = palloc0(sizeof *interval);
#if PG_VERSION_NUM >= 170000
    if (isinf(number)) {
        if (number < 0)
            INTERVAL_NOBEGIN(interval);
        else
            INTERVAL_NOEND(interval);
        return IntervalPGetDatum(interval);
    }
#endif
    int64 microseconds = (int64)number * format->step_microseconds;
    if (format->step_microseconds >= USECS_PER_MONTH) {
        interval->month = (int32)(microseconds / USECS_PER_MONTH);
    } else {
        interval->day = (int32)(microseconds / USECS_PER_DAY);
        interval->time = microseconds % USECS_PER_DAY;
    }
    return IntervalPGetDatum(interval);
}

static Datum zoned_time_datum(int64 microseconds)
{
    TimeTzADT *time = palloc0(sizeof *time);
    time->time = microseconds;
    return TimeTzADTPGetDatum(time);
}

static bool holds_special(const NumberFormat *format, double number)
{
    if (format->type == FLOAT4OID || format->type == FLOAT8OID)
        return true;
    if (format->type == NUMERICOID)
        return isnan(number) || format->typmod < 0;
    return isinf(number) &&
           (is_calendar(format) || (format->type == INTERVALOID && PG_VERSION_NUM >= 170000));
}

Datum nearest_datum(const NumberFormat *format, double number)
{
    if (likely(isfinite(number)) || !holds_special(format, number))
        number = isnan(number) ? 0 : CLAMP(number, format->min, format->max);
    if (format->whole)
        number = rint(number);
    switch (format->type) {
    case INT2OID:
        return Int16GetDatum((int16)number);
    case INT4OID:
        return Int32GetDatum((int32)number);
    case FLOAT4OID:
        return Float4GetDatum((float)number);
    case FLOAT8OID:
        return Float8GetDatum(number);
    case NUMERICOID:
        return numeric_datum(format, number);
    case DATEOID:
        if (isinf(number))
            return DateADTGetDatum(number < 0 ? DATEVAL_NOBEGIN : DATEVAL_NOEND);
        return DateADTGetDatum((DateADT)number);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case TIMEOID:
        if (isinf(number))
            return TimestampGetDatum(number < 0 ? DT_NOBEGIN : DT_NOEND);
        return Int64GetDatum((int64)number * format->step_microseconds);
    case TIMETZOID:
        return zoned_time_datum((int64)number * format->step_microseconds);
    case INTERVALOID:
        return interval_datum(format, number);
    default:
        return Int64GetDatum((int64)number);
    }
}

double number_ratio(const NumberFormat *from, const NumberFormat *to)
{
    if (!is_number(from) || !is_number(to))
        return 0;
    if (!from->step_microseconds && !to->step_microseconds)
        return to->steps_per_unit / from->steps_per_unit;
    if (from->type == to->type || (is_calendar(from) && is_calendar(to)))
        return (double)from->step_microseconds / (double)to->step_microseconds;
    return 0;
}

int64 number_rank(double number)
{
    int64 bits;
    memcpy(&bits, &number, sizeof bits);
    return bits < 0 ? PG_INT64_MIN - bits : bits;
}

double number_of_rank(int64 rank)
{
    int64 bits = rank < 0 ? PG_INT64_MIN - rank : rank;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}
