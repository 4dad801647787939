/* Gives the columns of a row's foreign keys their values, as overrides of its decoder. */
#pragma once

#include "pg/generate/family.h"

/* `tables` has a maker for each table that this one refers to. */
void open_link_makers(TableMaker *table, TableMaker **tables);

void supply_null(TableMaker *table, FamilyRow *row, int column);
/* False if the column's type cannot hold the value. */
bool supply_value(TableMaker *table, FamilyRow *row, int column, ColumnType *type, Override value);
double override_scalar(ColumnType *type, Override value);
/* A column of the public row that the row in hand refers to. It lasts as long as the makers. */
Override chosen_value(const LinkMaker *maker, int column);

/* False if there is no row to refer to, and the key cannot be NULL. */
bool supply_link(TableMaker *table, LinkMaker *link, FamilyRow *row, Random *random);

/* Lets later persons' rows refer to the family in hand. */
void pool_family(TableMaker *table, LinkMaker *link);
/* Lets any row refer to this one, of a table that no person owns. */
void pool_unowned_row(TableMaker *table, LinkMaker *link, const FamilyRow *row);
