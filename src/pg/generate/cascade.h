/*
 * The rows of one table of a model with links. Persons are made in turn, each with their family, so
 * tables that are opened with the same seed and scale join. Only the tables that this one needs are
 * made, and a smaller scale gives the first rows of a greater one.
 */
#pragma once

#include "pg/generate/family.h"

typedef struct Cascade Cascade;

/*
 * `relation` is as for decoder_open. `scale` multiplies the number of persons. If it is infinite,
 * they never end.
 */
Cascade *cascade_open(const Model *table, Oid relation, uint64 seed, double scale);

/* The next row, which lasts until the next call; or NULL. */
const FamilyRow *cascade_next(Cascade *cascade);

/* The same rows, a family at a time, for a table without an owner and all the tables under it. */
Cascade *cascade_open_families(const Model *root, Oid relation, uint64 seed, double scale);
bool cascade_next_family(Cascade *cascade);
/* The FamilyRows that the family has in the table at this position. */
List *cascade_family_rows(const Cascade *cascade, int table);

/* The number of the last row's person. */
int64 cascade_person(const Cascade *cascade);
/* The share of the persons that have been made. */
double cascade_progress(const Cascade *cascade);
/* What the last row would have in a table that it owns, which need not be trained yet. */
Siblings cascade_children(Cascade *cascade, const FamilyRow *row, int table);
