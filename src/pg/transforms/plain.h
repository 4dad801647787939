/* A column whose first feature is its own value: a number, or the value's text. */
#pragma once

#include "pg/transforms/decoder.h"
#include "pg/transforms/encoder.h"

/* The functions of the transforms `number` and `category`, for others to build on. */

void describe_plain(const Model *model, const Column *column, const double *rare_shares,
                    ColumnSummary *summary);

typedef struct PlainEncoder PlainEncoder;

PlainEncoder *plain_encoder_open(ColumnEncoder *column, const Feature *feature);
Cell plain_cell(const PlainEncoder *plain);

/* A part that is NOT NULL has a value in every row, though its feature is NULL in some. */
static inline const Draw *plain_draw(ColumnDecoder *column)
{
    const Draw *draw = draw_of(column, 0);
    bool is_missing =
        draw->bin->kind == BIN_NULL && column->column->is_part && !column->column->bounds.nullable;
    return unlikely(is_missing) ? draw_present(column, 0) : draw;
}
