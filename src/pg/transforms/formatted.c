/*
 * A date, time or number that is kept as text, or a date that is kept as an integer.
 *
 * texts:    its pattern (see pg/types/formats.h)
 * inputs:   a part, the value in a type of its own
 * features: optionally its form (see wrapper.h)
 */
#include "pg/transforms/wrapper.h"

#include "base/common.h"
#include "pg/types/formats.h"

typedef struct Formatted {
    bool has_parts;
    TextFormat format;
} Formatted;

static Formatted *open_format(const Column *column)
{
    Formatted formatted = {false, open_text_format(column->texts[0])};
    return duplicate(&formatted, 1, sizeof formatted);
}

static void describe(const Model *model, const Column *column, const double *rare_shares,
                     ColumnSummary *summary)
{
    const Column *part = &model->schema.columns[column->inputs[0]];
    ColumnSummary inner =
        part->is_part && part > column ? summarise_column(model, part, rare_shares) : *summary;
    if (inner.made_up || part->transform != TRANSFORM_NUMBER)
        summary->reason = psprintf("%s; %s", summary->reason, inner.reason);
    summary->made_up = inner.made_up;
}

static void open_encoder(ColumnEncoder *column)
{
    column->state = open_format(column->column);
    read_input(column, 0);
}

static void split(ColumnEncoder *column)
{
    Formatted *formatted = column->state;
    Label label = real_label(column);
    Datum value;
    formatted->has_parts =
        label.text && read_formatted(&formatted->format, label.text, label.length, &value);
    if (formatted->has_parts)
        set_part(encoder_input(column, 0), value);
}

static void open_decoder(ColumnDecoder *column)
{
    Formatted *formatted = column->state = open_format(column->column);
    open_wrapper(column);
    require_intact(decoder_input(column, 0)->type->base == formatted->format.type.base,
                   "a format does not suit its values");
}

/* Where nothing was learnt, a NOT NULL column gets a placeholder by repair. */
static bool decode(ColumnDecoder *column, Datum *value)
{
    const Formatted *formatted = column->state;
    const ColumnDecoder *part = decoder_input(column, 0);
    if (!is_made_of_parts(column))
        return decode_form(column, value);
    /* A part that is out of bounds has its row drawn again, and may be beyond printing. */
    return part->is_valid && !decoded_is_null(part) &&
           decode_text(column, write_formatted(&formatted->format, decoded_value(part)), value);
}

/* The end of a span as a value of the part: in the format, or else as the part's type is written.
 */
static bool convert_end(const TextFormat *format, ColumnType *type, const SpanEnd *end,
                        SpanEnd *converted)
{
    *converted = (SpanEnd){end->is_set, .text = end->text};
    if (!end->is_set)
        return true;
    if (!end->text || !(read_formatted(format, end->text, strlen(end->text), &converted->value) ||
                        try_parse_value(type, end->text, &converted->value)))
        return false;
    converted->number = number_from_datum(&type->number, converted->value);
    return true;
}

/* Integers are in the order of their dates, so an end that is no date is left to the filter. */
static Filter *filter_on_part(ColumnDecoder *column, const Filter *filter)
{
    const TextFormat *format = &((const Formatted *)column->state)->format;
    Filter *on_part = new_filter(decoder_input(column, 0), filter->span_count);
    on_part->allows_any_value = filter->allows_any_value;
    for (Span *span = filter->spans; span < filter->spans + filter->span_count; span++) {
        Span converted = {.is_point = span->is_point};
        bool has_low = convert_end(format, on_part->column->type, &span->low, &converted.low);
        bool has_high = convert_end(format, on_part->column->type, &span->high, &converted.high);
        if (span->is_point && !has_low)
            continue;
        if (!(has_low && has_high) && !is_number(&column->type->number))
            refuse_filter(filter, "has an end that is not in its format",
                          psprintf("Write it as \"%s\".", column->column->texts[0]));
        converted.low.is_set &= has_low;
        converted.high.is_set &= has_high;
        on_part->spans[on_part->span_count++] = converted;
        span->is_met = true;
    }
    sort_points(on_part);
    return on_part;
}

/* As text, 02/01/2024 would come before 31/12/2023. */
static bool holds_by_part(const Filter *filter)
{
    const ColumnDecoder *column = filter->column, *part = decoder_input(column, 0);
    if (!is_made_of_parts(column) || decoded_is_null(column))
        return !decoded_is_null(column) || filter->allows_null;
    return filter_allows(filter->on_part, decoded_value(part), decoded_is_null(part));
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Filter *on_part = filter_on_part(column, filter), *own = (Filter *)filter;
    Filter points = *filter;
    points.span_count =
        is_number(&column->type->number) ? filter->span_count : filter->sorted_count;
    condition_form(&points, allows_some_value(on_part));
    require_points_met(filter, NULL);
    /* The part is NULL in the rows that hold anything else. */
    on_part->allows_null = filter->allows_null || on_part->span_count < filter->span_count ||
                           (filter->allows_any_value && column->column->feature_count > 0);
    if (allows_some_value(on_part) || column->column->feature_count == 0)
        apply_filter(on_part);
    if (!is_number(&column->type->number)) {
        own->on_part = on_part;
        own->holds = holds_by_part;
    }
    return false;
}

const Transform FORMATTED_TRANSFORM = {
    "formatted",      .describe = describe,   .open_encoder = open_encoder,
    .split = split,   .encode = encode_form,  .open_decoder = open_decoder,
    .decode = decode, .condition = condition,
};
