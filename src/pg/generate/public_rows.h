/* The rows of a public table, which a model keeps as text. */
#pragma once

#include "model/links.h"
#include "model/model.h"
#include "pg/transforms/decoder.h"

/* `types` are those of the table's columns. */
Datum public_value(const Model *table, ColumnType *types, int64 row, int column, bool *is_null);

/* [row][column], for the marked columns, or for all if `marks` is NULL. */
double *public_scalars(const Decoder *decoder, const bool *marks);
