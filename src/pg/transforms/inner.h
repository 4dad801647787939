/* For transforms whose first input is a part that holds the column's ordinary values. */
#pragma once

#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

/* The part's summary, with the column's reason added. */
void describe_inner(const Model *model, const Column *column, const double *rare_shares,
                    ColumnSummary *summary);

void open_inner_encoder(ColumnEncoder *column);
/* Gives the part the column's own value. */
void split_inner(ColumnEncoder *column);

/* For a part of the column's own type. */
void open_inner_decoder(ColumnDecoder *column);
bool decode_inner(ColumnDecoder *column, Datum *value);
NumberRange inner_extent(const ColumnDecoder *column);
/* The filter, for the part. */
Filter *part_filter(const Filter *filter);
