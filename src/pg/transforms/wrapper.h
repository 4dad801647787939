/*
 * What the transforms share that build a column from parts of other types.
 *
 * Such a column may have one feature, its form. That is NULL where the column is, a mark where the
 * value is made of its parts, and otherwise the value's own text, as "n/a" among dates.
 */
#pragma once

#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

/* `column->state` must start with a bool, which `split` sets to whether the value had parts. */
void encode_form(ColumnEncoder *column, Cell *cells);

void open_wrapper(ColumnDecoder *column);
/* Whether the row in hand has a value that is made of its parts. Other values too rare to be
 * released become such values. */
bool is_made_of_parts(const ColumnDecoder *column);
/* For the other rows. */
bool decode_form(ColumnDecoder *column, Datum *value);
/* Reads the text as the column's type. One that does not fit leaves the column not valid. */
bool decode_text(ColumnDecoder *column, const char *source, Datum *value);

/* Gives the sampler the filter's NULL and own texts, and values made of parts if `allows_parts`. */
void condition_form(const Filter *filter, bool allows_parts);
/* A transform's `condition`, where a whole value is met by drawing again. */
bool condition_whole(ColumnDecoder *column, const Filter *filter);
