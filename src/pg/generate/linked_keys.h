/* Keeps the unique keys that hold a linked column, by remembering which values are taken. */
#pragma once

#include "pg/generate/family.h"

void open_linked_keys(TableMaker *table);
/* Forgets the values that only siblings could share. */
void forget_sibling_keys(TableMaker *table);

/*
 * Takes the values of the decoded row, for the keys with a late link or for the others. If one is
 * taken already, it takes none and returns that key.
 */
const LinkedKey *claim_keys(TableMaker *table, bool late);
