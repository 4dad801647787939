/* Makes one row of a family: drawn in its context, tied to its relatives, and valid. */
#pragma once

#include "pg/generate/family.h"

/* When a row is due, if its table has a timeline; and its part, if the parent's total is split. */
typedef struct Due {
    Moment moment; /* its day is NaN for NULL */
    double earliest;
    double part; /* NaN if there is none to aim for */
} Due;

/*
 * Adds a row to the table's family. The table's Conditional must be marked with what all the
 * siblings are given. NULL if no valid row was found.
 */
FamilyRow *add_family_row(TableMaker *table, Record place, uint64 key, Due due);

/* Gives the table's rows the values that come last. `tables` is by position. */
void finish_family_rows(TableMaker *table, TableMaker **tables);
