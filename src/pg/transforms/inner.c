#include "pg/transforms/inner.h"

#include "base/common.h"

void describe_inner(const Model *model, const Column *column, const double *rare_shares,
                    ColumnSummary *summary)
{
    const char *reason = summary->reason;
    const Column *part = &model->schema.columns[column->inputs[0]];
    require_intact(part > column, "a part is out of place");
    *summary = summarise_column(model, part, rare_shares);
    bool says_little = column_is_plain(part) && !summary->made_up;
    summary->reason = says_little ? reason : psprintf("%s; %s", summary->reason, reason);
}

void open_inner_encoder(ColumnEncoder *column)
{
    read_input(column, 0);
}

void split_inner(ColumnEncoder *column)
{
    set_part(encoder_input(column, 0), column->value);
}

void open_inner_decoder(ColumnDecoder *column)
{
    const ColumnDecoder *part = decoder_input(column, 0);
    require_intact(part->column->is_part && part->column->whole == column->index &&
                       !part->column->type_name,
                   "a part does not suit its column");
    column->may_fail = must_have_value(column);
}

bool decode_inner(ColumnDecoder *column, Datum *value)
{
    const ColumnDecoder *part = decoder_input(column, 0);
    *value = decoded_value(part);
    column->number = part->number;
    return !decoded_is_null(part);
}

NumberRange inner_extent(const ColumnDecoder *column)
{
    return column_extent(decoder_input(column, 0));
}

Filter *part_filter(const Filter *filter)
{
    Filter *copy = duplicate(filter, 1, sizeof *filter);
    copy->column = decoder_input(filter->column, 0);
    return copy;
}
