/* The rows of a public table that one link may take: finding one by its key, or by its traits. */
#pragma once

#include "model/records.h"

typedef struct Lookup Lookup;

/* `scalars` is [row][column] of the public table, and must last. */
Lookup *lookup_open(const Links *links, const Link *link, const double *scalars, int row_count,
                    int column_count);

/* The row that these scalars of the referring table name, or NONE. */
int lookup_find(const Lookup *lookup, const double *referring);

/* The row that a record names if it repeats the key of its previous sibling or ancestor, or NONE.
 */
int lookup_repeat(const Lookup *lookup, const Record *record, double kinship);

/*
 * A row that agrees with the fixed fields, by popularity among those whose traits come nearest to
 * `codes`, and if it can, one that is open at the time. NONE if no row agrees.
 */
int lookup_choose(const Lookup *lookup, const double *referring, const double *codes,
                  Random *random);

const double *lookup_scalars(const Lookup *lookup, int row);
