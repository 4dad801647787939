/* Values of any type as the scalars of model/links.h, and from one column's type to another's. */
#pragma once

#include "pg/types/types.h"

/* Never fails. A number that is not finite counts as NULL. Use it under pinned settings. */
double scalar_of(ColumnType *type, Datum value, bool is_null);

/* For a type of numbers: its nearest value. */
Datum scalar_datum(const ColumnType *type, double scalar);

/* How many of the steps that the type counts make a scalar of 1. */
double steps_per_scalar(const NumberFormat *format);

/* False if the other type cannot hold the value. */
bool convert_value(ColumnType *from, ColumnType *to, Datum *value);
