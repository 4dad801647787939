/* A column whose first feature is its own value: a number, or the value's text. */
#pragma once

#include "pg/transforms/decoder.h"
#include "pg/transforms/encoder.h"

/* The functions of the transforms `number` and `category`, for others to build on. */

void describe_plain(const Model *model, const Column *column, const double *rare_shares,
                    ColumnSummary *summary);

void open_plain_encoder(ColumnEncoder *column);
void encode_plain(ColumnEncoder *column, Cell *cells);

/* The same, for a transform that has a state of its own. */
typedef struct PlainEncoder PlainEncoder;

PlainEncoder *plain_encoder_open(ColumnEncoder *column, const Feature *feature);
Cell plain_cell(const PlainEncoder *plain);

NumberRange plain_extent(const ColumnDecoder *column);
