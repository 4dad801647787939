/*
 * A column that has no features, since the cascade gives it its values from other rows: a
 * foreign key, the time that orders siblings, a copy. Other columns may be worked out from it.
 */
#include "pg/transforms/decoder.h"

static void open_linked(ColumnDecoder *column)
{
    require_intact(column->decoder->model->links, "a linked column has no links");
    column->may_fail = !column->column->bounds.nullable;
}

static bool decode_linked(ColumnDecoder *column, Datum *value)
{
    return false;
}

const Transform LINKED_TRANSFORM = {
    "linked",
    .open_decoder = open_linked,
    .decode = decode_linked,
};
