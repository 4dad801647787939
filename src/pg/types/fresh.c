#include "pg/types/fresh.h"

#include <float.h>
#include <math.h>

#include "base/common.h"
#include "domain/step.h"

/* Whole units if the range has plenty of them, else the finest steps that stay distinct. */
static double default_step(const Feature *bounds, const NumberFormat *format, double exact_limit)
{
    double width = fmin(bounds->max, exact_limit) - fmax(bounds->min, -exact_limit);
    if (format->whole)
        return width / format->steps_per_unit >= LARGE_CAPACITY ? format->steps_per_unit : 1;
    if (format->type == NUMERICOID && format->typmod >= 0 && typmod_scale(format->typmod) < 0)
        return pow(10, -typmod_scale(format->typmod));
    return width >= 1e6 || width <= 0 ? 1 : pow(10, floor(log10(width)) - 5);
}

static void count_numbers(FreshValues *fresh)
{
    const Feature *bounds = &fresh->column->bounds;
    const NumberFormat *format = &fresh->type->number;
    double exact_steps = format->type == FLOAT4OID    ? 0x1p23
                         : format->type == NUMERICOID ? 1e14
                                                      : 0x1p52;
    double first = format->step_microseconds ? 0 : format->steps_per_unit;
    double step =
        fresh->column->step > 0 ? fresh->column->step : default_step(bounds, format, exact_steps);
    step = fmax(step, DBL_MIN);
    first = CLAMP(first, bounds->min, bounds->max);
    while (fabs(first) / step > exact_steps / 2)
        step *= 10;

    double lowest = fmax(ceil(bounds->min / step), -exact_steps);
    double highest = fmin(floor(bounds->max / step), exact_steps);
    if (!(lowest <= highest)) {
        *fresh = (FreshValues){fresh->column, fresh->type, 1, .origin = 1, .step = first, 1};
        return;
    }
    fresh->step = step;
    fresh->origin = CLAMP(ceil(first / step), lowest, highest);
    fresh->upward_count = (uint64)(highest - fresh->origin + 1);
    fresh->capacity = (uint64)(highest - lowest + 1);
}

FreshValues fresh_values(const Column *column, ColumnType *type)
{
    FreshValues fresh = {column, type};
    if (column->placeholder) {
        fresh.template = template_open(column->placeholder);
        fresh.capacity = fresh.template.capacity;
    } else if (column->bounds.exhaustive) {
        fresh.capacity = column->bounds.label_count;
    } else if (is_number(&type->number)) {
        count_numbers(&fresh);
    }
    return fresh;
}

Datum fresh_value(const FreshValues *fresh, uint64 ordinal)
{
    if (ordinal >= fresh->capacity)
        ordinal %= fresh->capacity;
    if (fresh->column->placeholder)
        return parse_value(fresh->type, template_fill(&fresh->template, ordinal));
    if (fresh->column->bounds.exhaustive)
        return parse_value(fresh->type, fresh->column->bounds.labels[ordinal]);
    double offset = ordinal < fresh->upward_count ? (double)ordinal
                                                  : -(double)(ordinal - fresh->upward_count + 1);
    return number_to_datum(&fresh->type->number,
                           step_multiple(fresh->origin + offset, fresh->step));
}
