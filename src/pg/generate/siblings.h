/* Makes all the rows that one parent has in one table: how many, when, and each given the last. */
#pragma once

#include "pg/generate/family.h"

/* What the parent's draws say of its children in the table with these links. */
Siblings siblings_of(TableMaker *parents, const FamilyRow *parent, const Links *links, int table);

void add_children(TableMaker *table, const FamilyRow *parent);

/* The rows without an owner that come with this person. */
void add_orphans(TableMaker *table, int64 person);
